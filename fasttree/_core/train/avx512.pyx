"""The engine for x86-64 CPUs with AVX-512."""

include "engine.pxi"
