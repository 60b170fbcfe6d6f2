"""Parses a table's cells as numbers, dates, categories or identifiers. An ambiguous cell is refused."""
