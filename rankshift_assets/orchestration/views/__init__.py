"""What Dagster's UI shows of a study's assets.

To show more of a step's result, register a function for the step's class in `steps.py`.
"""
