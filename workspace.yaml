# `dagster dev` shows the demo, or the studies that RANKSHIFT_STUDY names.
load_from:
  - python_module: rankshift_assets.definitions
