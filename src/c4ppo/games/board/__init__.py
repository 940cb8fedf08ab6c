"""A game of your own in plain Python, on one NumPy board."""
