"""Where cases and measurements come from. Past this package nothing knows which source it was."""
