"""Reads a data set in the Medical Event Data Standard (MEDS), together with a file of labels."""
