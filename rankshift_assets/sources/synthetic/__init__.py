"""Generates synthetic patients in MIMIC-IV's file layout, from a known model of their risk of death.

No number in this package is fitted to a published result.
"""
