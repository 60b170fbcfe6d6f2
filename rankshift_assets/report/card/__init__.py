"""The text about an exported model: its model card, and the warnings that are shown with its risks."""
