"""Looking ahead in any game, through `Positions`: minimax, tree search, walks, best responses."""
