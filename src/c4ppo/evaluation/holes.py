"""`c4ppo exploit --method search`: the lines of play that beat a player every time."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.choosers import certain_moves, chooser_of, refuse_if_random
from c4ppo.agents.players.grammar import agent_of, label_of
from c4ppo.agents.players.player import Player
from c4ppo.envs.make import GameLike, make_env
from c4ppo.envs.notation import position_after
from c4ppo.evaluation.opinions import best_network, game_to_play, turn_after
from c4ppo.evaluation.solving import new_walk
from c4ppo.games.game import NO_MOVE, SEATS, Game
from c4ppo.games.lookahead.walk import Walk
from c4ppo.support.progress import Progress
from c4ppo.support.seeding import seeded
from c4ppo.support.tables import Readable

BEAM, MAX_BEAM = 300, 100_000
DEFENCE_BEAM = 30
"""Fixed, so that players' counts of `defences_that_win` compare."""
_SHOWN_FOR_EACH_SEAT, _MOST_DEFENCES = 5, 256


@dataclass(frozen=True)
class Holes(Readable):
    """What a search has found against a player."""

    holes: list[dict[str, str]]
    """The shortest games that it loses, each with its `seat` and the `moves`."""
    defences_that_win: int
    """When it moves first: after how many of the opponent's first two moves it can be beaten."""
    defences: int
    beam: int

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lines = []
        for seat in SEATS:
            lost = [f"  {hole['moves']}" for hole in self.holes if hole["seat"] == seat]
            none = f"Moving {seat}, it loses no game that a beam of {self.beam:,} finds."
            lines += [f"Moving {seat}, it loses these games:", *lost] if lost else [none]
        return "\n".join(lines) + (
            f"\n\nWhen it moves first, {self.defences_that_win} of the {self.defences} "
            "two-move defences lead to its defeat."
        )


def find_holes(
    victim: Player,
    beam: int = BEAM,
    env_id: "GameLike | None" = None,
    progress: Progress = lambda done: None,
) -> Holes:
    """Search from both seats, and after each defence. `progress` is told of the three searches."""
    game = game_to_play(victim, env_id)
    game.require_foresight("the search for holes")
    refuse_if_random(victim)
    defences = _defences(victim, game)
    after_defences = [_first_losses(victim, game, 0, opening, DEFENCE_BEAM) for opening in defences]
    progress(1)
    holes = []
    for seat, seat_name in enumerate(SEATS):
        lost = [_first_losses(victim, game, seat, (), beam), *(after_defences if seat == 0 else ())]
        written = {game.write_moves(moves) for moves in torch.cat(lost).tolist()}
        shortest = sorted(written, key=lambda moves: (len(moves), moves))[:_SHOWN_FOR_EACH_SEAT]
        holes += [{"seat": seat_name, "moves": moves} for moves in shortest]
        progress(1)
    return Holes(holes, sum(len(games) > 0 for games in after_defences), len(defences), beam)


def _defences(victim: Player, game: Game) -> list[Sequence[int]]:
    """The games up to the opponent's second move, when the victim moves first."""
    found: list[Sequence[int]] = []
    waiting: list[tuple[list[int], int]] = [([], 0)]
    while waiting and len(found) < _MOST_DEFENCES:
        moves, replies = waiting.pop()
        position = position_after(game, moves)
        if position.over or replies == 2:
            found.append(moves)
        elif position.seat == 0:
            own = int(certain_moves(victim, turn_after(game, moves, seeded(0))))
            waiting.append(([*moves, own], replies))
        else:
            waiting += [([*moves, reply], replies + 1) for reply in position.options()[1].tolist()]
    return found


def _first_losses(
    victim: Player, game: Game, seat: int, opening: Sequence[int], width: int
) -> Tensor:
    """Walk only from the positions that the victim's network likes least, until it has lost."""
    choose, guide = chooser_of(victim, game), agent_of(victim) or best_network(game)
    walk = new_walk(game, seat, opening)
    while not (walk.is_over or walk.losses):
        if len(walk.frontier) > width:
            walk.narrow(_values(guide, walk), width)
        walk.advance(choose)
    return replayed(victim, game, seat, walk.lost_games(_SHOWN_FOR_EACH_SEAT))


def _values(guide: Agent | None, walk: Walk) -> np.ndarray:
    if not guide:  # an arbitrary choice
        return np.random.default_rng(len(walk.frontier)).random(len(walk.frontier))
    positions = walk.graph.positions(walk.frontier)
    features = guide.compute_features(positions.observe().to(guide.device))
    return guide.infer(features, positions.legal()).values.cpu().numpy()


def replayed(victim: Player, game: Game, seat: int, games: Tensor) -> Tensor:
    """The games in which the victim, asked once more, makes each of its moves again."""
    if not len(games):
        return games
    env, holds = make_env(game, len(games), seed=0), torch.ones(len(games), dtype=torch.bool)
    for moves in games.T:
        if len(rows := (~env.over & (env.seat == seat)).nonzero()[:, 0]):
            holds[rows] &= certain_moves(victim, env.turn().select(rows)) == moves[rows]
        if (moves == NO_MOVE).all():
            break
        env.step(moves)
    if not holds.all():
        warnings.warn(
            f"{label_of(victim)} did not always repeat its moves, so those lines are left out",
            stacklevel=1,
        )
    return games[holds]
