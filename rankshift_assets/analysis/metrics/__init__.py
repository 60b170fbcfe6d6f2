"""The metrics, and their uncertainty."""
