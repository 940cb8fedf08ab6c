"""The probe of a user's game: some random games, which must go the same way when replayed."""

import torch
from torch import Tensor

from c4ppo.envs.env import Env
from c4ppo.envs.make import make_env
from c4ppo.games.game import Game
from c4ppo.support.answers import Answers, are_alike
from c4ppo.support.seeding import seeded
from c4ppo.support.storage import StateDict

_GAMES = 32


def probe_game(game: Game) -> StateDict | None:
    """Play the games, and record their moves, what the players saw, and what they were paid.

    A game that does not take its chance from a seed can't be replayed, and so has no probe.
    """
    if not game.repeats:
        return None
    env, generator = make_env(game, _GAMES, seed=0), seeded(0)
    probe = {"seeds": env.seeds.clone()}
    steps = []
    while not env.over.all():
        choices = env.legal() | env.over[:, None]
        actions = choices.float().multinomial(1, generator=generator)[:, 0]
        steps.append([actions, *_position(env), *env.step(actions)])
    names = ("actions", "seats", "legal", "views", "payoffs", "ended")
    columns = (torch.stack(column) for column in zip(*steps, strict=True))
    probe |= dict(zip(names, columns, strict=True))
    return None if difference_in(game, probe) else probe


def difference_in(game: Game, probe: StateDict) -> str | None:
    """Replay the probe's games, and name the first thing that is not as it was."""
    env = make_env(game, len(probe["seeds"]), seed=0)
    env.reset(seeds=probe["seeds"])
    for step, actions in enumerate(probe["actions"]):
        seats, legal, views = _position(env)
        if not seats.equal(probe["seats"][step]):
            return "who is to move"
        if not are_alike([probe["legal"][step]], [legal]):
            return "the legal moves"
        if not are_alike([probe["views"][step]], [views]):
            return "what a player sees"
        payoffs, ended = env.step(actions)
        if not ended.equal(probe["ended"][step]):
            return "when a game ends"
        if not are_alike([probe["payoffs"][step]], [payoffs]):
            return "what a move pays"
    return None


def _position(env: Env) -> Answers:
    """The seat to move, its legal moves and its view, in each game that is not over."""
    seen = env.seat, _summary(env.legal()), _summary(env.observe())
    return [rows.index_fill(0, env.over.nonzero()[:, 0], 0) for rows in seen]


def _summary(rows: Tensor) -> Tensor:
    """Two weighted sums of each row, which keep a probe small. Any edit moves at least one."""
    angles = torch.arange(1, rows.shape[1] + 1, dtype=torch.float64).square()
    weights = torch.stack([angles.sin(), angles.cos()], 1)
    # The logarithm keeps one large number from hiding a change in the others.
    return (rows.double().nan_to_num().asinh() @ weights).float()
