"""What a run does around its updates, beside playing, learning and rating."""
