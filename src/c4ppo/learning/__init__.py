"""The public `rollout` and `update_model`, which turn names and agents into what the core takes."""
