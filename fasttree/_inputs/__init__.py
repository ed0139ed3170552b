"""Users' tables, targets and weights, checked and turned into arrays for the core."""
