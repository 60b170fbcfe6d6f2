"""rankshift's Dagster project, and the only package that imports Dagster.

Start at `definitions.py`, which assembles a study's assets, job, schedule and resources. `views/` holds what Dagster's
UI shows of each asset, and `ui/` holds the web server that `rankshift ui` starts.
"""
