"""What is worth replaying: positions and games, with their priorities."""

from c4ppo.collect.data import RolloutData
from c4ppo.games.game import NO_MOVE
from c4ppo.ppo.gae import td_errors
from c4ppo.training.components.replay.memory import Memory

_EXPECTED_WIN = 0.5


def by_td_error(data: RolloutData, gamma: float) -> Memory:
    """Each of the learner's positions, by the size of its TD error."""
    assert data.moves is not None
    return Memory(data.moves[data.trainable], td_errors(data, gamma)[data.trainable].abs())


def surprising_wins(data: RolloutData, gamma: float) -> Memory:
    """The games whose winner's value was still low just before its winning move.

    Ordinary wins soon stop being surprises, so these are the ones that are not yet understood.
    The priority is the winner's return from the start, so a quick win comes first.
    """
    assert data.moves is not None
    rows = data.dones & (data.rewards > 0) & (data.values < _EXPECTED_WIN)
    lengths = (data.moves[rows] != NO_MOVE).sum(1)
    games = data.moves[rows].scatter(1, lengths[:, None], data.actions[rows, None].short())
    return Memory(games, gamma ** (lengths / 2))
