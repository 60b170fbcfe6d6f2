"""The module that Dagster loads: the study files that RANKSHIFT_STUDY names, or else the demo study.

Results go to the folder that RANKSHIFT_OUT names.
"""

from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.orchestration.environment import projects_from_environment

defs = definitions(projects_from_environment())
