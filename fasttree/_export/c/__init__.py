"""A model as one C99 file. In the C of these modules, `$` stands for the prefix."""
