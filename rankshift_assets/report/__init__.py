"""From results to sentences, tables, figures and one HTML file. All of it is drawn from results.json alone."""
