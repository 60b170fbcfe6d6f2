"""The SQL that keeps the measurements inside each case's prediction window."""
