"""The assets. Each is a class that says what it needs, makes, shows and publishes."""
