"""The learner: advantages, losses, the update and the optimizer."""
