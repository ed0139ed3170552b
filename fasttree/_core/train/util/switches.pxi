# A compile-time boolean, like a template parameter in C++. A function that takes a Switch is
# compiled once for ON and once for OFF, so `if Switch is On` costs nothing in its loops.
#
# Provides: On, Switch, ON, OFF
# Uses: nothing

ctypedef uint8_t On
ctypedef uint16_t Off

ctypedef fused Switch:
    On
    Off

cdef On ON = 1
cdef Off OFF = 0
