"""The source for a user's own tables: a table of cases, and optionally a table of timed measurements."""
