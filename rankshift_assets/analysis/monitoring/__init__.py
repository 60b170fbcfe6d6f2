"""The account of what changed in an existing model's performance and when, and the answer that follows from it."""
