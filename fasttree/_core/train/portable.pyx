"""The engine for any CPU."""

include "engine.pxi"
