"""The code that turns a study's results into sentences, tables, figures and one HTML report."""
