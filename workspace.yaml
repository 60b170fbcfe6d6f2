# For Dagster's own commands: the demo, or the studies that RANKSHIFT_STUDY names.
# Open the UI with `rankshift ui`. `dagster dev` asks for no token, so any user of the machine can run code through it.
load_from:
  - python_module: rankshift_assets.definitions
