"""Training. The engine is built once for each instruction set, from the list in engine.pxi."""
