"""Assets, checks, resources and schedules: the only package that imports Dagster."""
