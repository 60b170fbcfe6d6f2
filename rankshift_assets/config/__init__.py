"""The study file: its keys, defaults and limits, validated once."""
