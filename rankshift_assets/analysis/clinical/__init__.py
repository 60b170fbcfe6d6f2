"""Whether a model is fit for use: calibration, net benefit, alerts and subgroups."""
