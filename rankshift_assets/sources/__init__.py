"""Reads cases and measurements from MIMIC-IV, MEDS or plain tables, and gives them all to later steps in one form."""
