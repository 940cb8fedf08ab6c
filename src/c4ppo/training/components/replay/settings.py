"""The settings of replay."""

from c4ppo.support.settings import NonNegative, Settings, Share


class ReplaySettings(Settings):
    """Replay"""

    td_replay: Share = 0.0
    """The share of games that start from a recent position, drawn by the size of its TD error."""
    surprise_replay: Share = 0.0
    """The share that start within a game whose winner did not expect to win."""
    imitation_coef: NonNegative = 0.0
    """The weight of a loss that imitates the wins that were not expected."""
