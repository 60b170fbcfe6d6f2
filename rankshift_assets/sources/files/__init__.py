"""A table in any of the files that users have, as batches of Arrow columns. Typed columns keep their types."""
