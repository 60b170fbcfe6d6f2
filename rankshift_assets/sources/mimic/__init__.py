"""MIMIC-IV as PhysioNet ships it."""
