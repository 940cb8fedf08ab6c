"""The objectives that are added to PPO's."""
