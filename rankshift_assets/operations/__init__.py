"""The work of `plan` and `export`, which the command and Python share, and the Python functions on top of it."""
