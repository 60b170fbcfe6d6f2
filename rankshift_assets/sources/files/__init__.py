"""Opens a table in any supported file format as batches of Arrow columns. Typed columns keep their types."""
