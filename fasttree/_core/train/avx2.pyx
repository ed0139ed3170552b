"""The engine for x86-64 CPUs with AVX2."""

include "engine.pxi"
