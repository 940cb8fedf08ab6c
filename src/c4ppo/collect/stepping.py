"""The general loop that steps a batch of games: for rollouts, matches and logged games alike."""

from collections.abc import Callable

import torch
from torch import Tensor

from c4ppo.collect.protocols import Environment, Turn
from c4ppo.support.checked_once import while_unchanged
from c4ppo.support.progress import Progress

Table = dict[str, Tensor]
Decide = Callable[..., Table]
"""A function from a `Turn` to the `actions` on all boards, and whatever else is to be recorded.

What it chooses for a finished game is ignored. It may add the mask `resigns`.
"""


def step(env: Environment, decide: Decide, turn: Turn, *more: Tensor) -> Table:
    """One move on each board. `decide` gets the turn, and `more`.

    Returns:
        The tensors of `decide`, the mover's `seat`, whether a move was `played`, the mover's
        `results`, seat 0's `totals` after it, whether the move `ended` the game, and the game's
        `rates/NAME`.
    """
    seat, played, decided = env.seat, ~env.over, decide(turn, *more)
    results, ended, rates = env.play(decided["actions"], decided.pop("resigns", ~played))
    decided |= {f"rates/{name}": events for name, events in rates.items()}
    decided |= {"seat": seat, "played": played, "totals": env.totals}
    return decided | {"results": results, "ended": ended}


def restart(env: Environment) -> Turn:
    env.restart()
    return env.turn()


@torch.no_grad()
def play_games(
    env: Environment,
    decide: Decide,
    progress: Progress | None = None,
    turn_of: Callable[[], Turn] | None = None,
) -> Table:
    """Step until every game is over, and return the steps' tensors as (steps, boards, ...)."""
    steps = []
    with while_unchanged("layers", "weights"):
        while not env.over.all():
            steps.append(step(env, decide, (turn_of or env.turn)()))
            if progress:
                progress(int(steps[-1]["ended"].sum()))
    return {name: torch.stack([each[name] for each in steps]) for name in steps[0]}


def repeat(take_step: Callable[[], Table], count: int) -> Table:
    """Take `count` steps, and return their tensors as (steps, boards, ...)."""
    record: Table = {}
    for index in range(count):
        for name, column in take_step().items():
            if not index:  # stacking would take twice the memory
                record[name] = column.new_empty(count, *column.shape)
            record[name][index] = column
    return record
