"""One module for each section of the report: its finding, text, figures and tables. `contents` has their order."""
