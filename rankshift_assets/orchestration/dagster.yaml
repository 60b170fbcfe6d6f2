# Nothing leaves the machine.
telemetry:
  enabled: false
nux:
  enabled: false

# One run uses all the cores that it is allowed, so others queue.
concurrency:
  runs:
    max_concurrent_runs: 1

# One study's slow query holds up no other study's schedule.
schedules:
  use_threads: true
  num_workers: 4

# What a library prints is not kept, since it could quote patient rows.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# Every event is still recorded. This only keeps the routine ones off the terminal.
python_logs:
  python_log_level: WARNING
