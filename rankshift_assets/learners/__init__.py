"""The algorithms. Each imports its model library only when it is fitted, which keeps start-up short."""
