"""Past policies: the archive, its ratings, who is met and who is admitted."""
