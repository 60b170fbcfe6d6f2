"""Reads the MIMIC-IV intensive care database from its files, as they are downloaded from PhysioNet."""
