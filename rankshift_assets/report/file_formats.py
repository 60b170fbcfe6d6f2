"""The formats in which a report's figures and tables are written, and which of them pruning deletes."""

FORMATS = {".png": "PNG", ".pdf": "PDF", ".svg": "SVG", ".csv": "CSV", ".tex": "LaTeX", ".docx": "Word"}
"""The text of a report's link to a file, by the file's suffix."""
COPIES_FOR_PAPERS = (".png", ".pdf", ".svg", ".docx", ".tex")
"""The endings of the published files that only repeat the report's figures, tables and methods in another format.

The schedule deletes these files from the earlier results of a study that only validates existing models. The report of
such a study therefore does not link to them.
"""
