"""Replay: learning more from the positions and the games that have the most to teach."""
