"""The user's own tables: one of cases, and perhaps a long one of measurements."""
