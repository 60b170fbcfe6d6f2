"""What the report says of models that already exist."""
