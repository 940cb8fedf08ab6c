"""Saving what a user's parts keep between their calls, with no code in the file."""
