"""From a network to a proof: the moves that it needs stored, and the walk that shows it."""
