"""Training for a proof: walking the learner's games, and correcting the moves that lose them."""
