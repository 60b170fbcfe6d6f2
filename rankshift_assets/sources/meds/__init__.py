"""Data in the Medical Event Data Standard, with a file of labels."""
