"""Turns cases and their measurements into model inputs: a table of summary statistics, and an hourly tensor."""
