"""The engine for any CPU."""

include "unit.pxi"
