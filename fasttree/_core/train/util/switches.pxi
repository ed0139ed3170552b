# A function that takes a Switch is compiled once for each setting, so its loops need not test it.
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
