"""The formulas of the metrics, and the bootstrap that gives their confidence intervals."""
