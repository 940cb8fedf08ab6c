"""The rules: a batch of games, its three backends and its wrappers."""
