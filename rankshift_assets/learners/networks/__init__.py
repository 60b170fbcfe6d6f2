"""Architectures, with no training code in them, and the loop that trains them all."""
