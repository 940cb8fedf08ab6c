"""Games and reviews in a notebook."""
