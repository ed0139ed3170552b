"""A model as one C99 file. In these modules' C templates, `$` stands for the prefix."""
