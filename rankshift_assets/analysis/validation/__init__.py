"""Whether a model that already exists holds on the cases whose outcomes have arrived."""
