"""rankshift: does the algorithm picked on a random split hold forward in time?"""
