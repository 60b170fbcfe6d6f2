"""The steps of a study. Each computes one stored result from the results of earlier steps."""
