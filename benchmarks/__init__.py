"""Measurements of speed and of error rates. Run them from the checkout with `python -m benchmarks.NAME`."""
