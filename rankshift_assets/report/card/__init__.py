"""What is said of an exported model: its card, and the warnings that go with its risks."""
