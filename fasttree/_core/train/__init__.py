"""Training. The engine, which engine.pxi assembles, is compiled for each instruction set."""
