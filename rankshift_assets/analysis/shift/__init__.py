"""What changed over time, why, and whether updating the model helps."""
