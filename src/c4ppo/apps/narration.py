"""What a person may be told of the others' steps, in a game that hides something.

No game says which of its steps are public. So a step counts as public only if each of its
alternatives would have left the person with another view, in trial games as well as in this one.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch

from c4ppo.envs import notation
from c4ppo.games.game import Game
from c4ppo.games.positions import Positions

_TRIAL_MOVES, _MOST_STEPS, _MOST_ALTERNATIVES = 30, 600, 64


def is_shown(game: Game, seed: int, before: Sequence[int], later: Sequence[int], seat: int) -> bool:
    """Whether the seat can tell which step came after the history `before`, once `later` follow."""
    start = notation.position_after(game, before, seed)
    alternatives, views = start.options()[1], set()
    if not game.repeats or len(alternatives) > _MOST_ALTERNATIVES:
        return False
    for action in alternatives.split(1):
        position = start.copy().after(action)
        for step in later:
            if step not in position.options()[1]:
                break
            position = position.after(torch.tensor([step]))
        if (view := _view(position, seat)) in views:
            return False
        views.add(view)
    return True


def _view(position: Positions, seat: int) -> tuple[bytes, float | None]:
    seen = position.observe(torch.tensor([seat])).numpy().tobytes()
    return seen, float(position.paid) if position.over else None


@lru_cache(maxsize=8)
def moves_are_public(game: Game, _factory: object, seat: int) -> bool:
    """Whether the seat sees each move of its opponent's, at once or else one step later."""
    chance, history, tried = np.random.RandomState(0), list[int](), 0
    position, opponent_has_moved = notation.position_after(game), False
    for _ in range(_MOST_STEPS):
        actions = position.options()[1].tolist()
        step = [int(chance.choice(actions))] if actions else []
        if opponent_has_moved:
            if not is_shown(game, 0, history[:-1], step, seat):
                return False
            if (tried := tried + 1) == _TRIAL_MOVES:
                break
        opponent_has_moved = bool(step) and int(position.seat) == 1 - seat
        if step:
            position, history = position.after(torch.tensor(step)), history + step
        else:
            position, history = notation.position_after(game), []
    return True
