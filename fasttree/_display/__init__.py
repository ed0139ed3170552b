"""What all displays share: text for splits and numbers, names, colours, and the notebook view."""
