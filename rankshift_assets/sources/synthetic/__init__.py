"""Synthetic patients in MIMIC-IV's layout, with a planted truth. No number here is fitted to a published figure."""
