"""Whether a model is fit for use: calibration, net benefit and subgroups."""
