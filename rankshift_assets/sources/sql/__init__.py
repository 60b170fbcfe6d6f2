"""Queries as a source. Their results are kept as Parquet snapshots, which are then read like any other table."""
