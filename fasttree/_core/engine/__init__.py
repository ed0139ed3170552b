"""The training engine, built once for each instruction set."""
