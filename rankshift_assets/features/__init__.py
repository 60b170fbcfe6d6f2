"""Cases and measurements as a summary table and as an hourly tensor."""
