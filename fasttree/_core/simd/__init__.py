"""Vector operations for each instruction set, and which of those this CPU can run."""
