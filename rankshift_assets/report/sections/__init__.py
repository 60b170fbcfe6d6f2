"""One module for each section of the report, with its finding, text, figures and tables. `contents.py` orders them."""
