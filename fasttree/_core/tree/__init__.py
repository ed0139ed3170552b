"""Work on a fitted tree's arrays: node statistics, losses, pruning and packing."""
