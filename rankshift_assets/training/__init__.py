"""Preprocessing, tuning and fitting. The packages that build on this one never use a model library directly."""
