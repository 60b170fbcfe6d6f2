"""The server that `rankshift ui` starts: Dagster's web UI and daemon, open only to the holder of a token."""
