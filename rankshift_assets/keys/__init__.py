"""What the sections of a study file are built from, the sources' own among them."""
