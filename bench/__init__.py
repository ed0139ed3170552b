"""Benchmarks of fasttree beside whichever peers are installed. Run `python -m bench`."""
