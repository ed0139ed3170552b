"""Training. The engine, which engine.pyx assembles, is compiled for each instruction set."""
