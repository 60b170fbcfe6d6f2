"""Which algorithm to take, and whether the random design's pick holds."""
