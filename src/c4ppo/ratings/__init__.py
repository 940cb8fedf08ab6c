"""Payoff tables, ratings and Nash mixtures. They know players only by their names."""
