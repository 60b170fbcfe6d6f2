"""How and why a model's performance changed over time, and whether updating the model would have helped."""
