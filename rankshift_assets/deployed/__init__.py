"""Exported models: writing a model's folder, opening it, and scoring new cases with it."""
