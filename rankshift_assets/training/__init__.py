"""Preprocessing, tuning and fitting. Past this package nothing knows of a model library."""
