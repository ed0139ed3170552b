"""What all displays share: its splits in words, names, colours, and the notebook view."""
