"""The algorithms. Each one imports its model library only when it is fitted, so that commands start quickly."""
