"""A model that has left its study: its folder, and its risks for new cases."""
