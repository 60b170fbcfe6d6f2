"""Detects when an existing model's calibration or AUROC changed, and judges whether the model is still fit for use."""
