"""Which algorithm to recommend, and whether the one that a random split picks also does well on other patients."""
