"""Steps, their fingerprints and their store. Nothing here knows of patients."""
