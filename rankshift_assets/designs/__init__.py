"""Ways to split the cohort into training, validation and test cases."""
