"""The solved positions that `eval` and a run's mistake rate use. Nothing trains on them.

Those of the standard board are shipped. Another board's are solved at first use, and cached.
"""

import logging
import random
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import torch
from platformdirs import user_cache_path

from c4ppo.games.connect import batches, bitboard
from c4ppo.games.connect.bitboard import Board, after_moves
from c4ppo.games.connect.exact import TABLE_SLOTS
from c4ppo.games.connect.notation import pad_moves
from c4ppo.games.connect.rules import STANDARD
from c4ppo.games.connect.simulator import ConnectFour
from c4ppo.games.connect.solver import ILLEGAL, UNSOLVED, new_solver, score_moves
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.games.lookahead.minimax import minimax_scores
from c4ppo.games.positions import Positions
from c4ppo.games.scored import ScoredPositions
from c4ppo.support.errors import InputError
from c4ppo.support.files import write_atomically
from c4ppo.support.seeding import seeded
from c4ppo.support.storage import VERSIONS, load_tree, pack_tree

SHIPPED_FILE = Path(__file__).with_name("positions.tsv")
NODE_BUDGET = 150_000_000
"""About 15 seconds. A count, unlike a clock, gives the same set on every machine."""
_GAMES, _POSITIONS, _PHASES, _RANDOM_SHARE = 4000, 3000, 3, 0.1

Moves = tuple[int, ...]


@cache
def solved_positions(game: ConnectFour) -> ScoredPositions:
    rules, name = game.rules, game.game.name
    if rules == STANDARD:
        return _shipped(game.game)
    path = user_cache_path("c4ppo") / f"{name}-{NODE_BUDGET}-v{VERSIONS['positions']}.safetensors"
    try:
        tree = load_tree(path, "positions")
    except (InputError, OSError):
        logging.getLogger("c4ppo").info(f"Solving test positions of {name}, once, in up to 30 s")
        moves, scores = zip(*_solve_from_the_end(game).items(), strict=True)
        tree = {"moves": pad_moves(rules, moves), "scores": torch.tensor(scores)}
        with suppress(OSError):  # they are solved again next time
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, pack_tree("positions", tree))
    sets = _phases((tree["moves"] != NO_MOVE).sum(1).tolist())
    known: list[tuple[int, ...] | None] = list(map(tuple, tree["scores"].tolist()))
    return ScoredPositions(game.game, tree["moves"], sets, known, outcomes_only=True)


def _shipped(game: Game) -> ScoredPositions:
    sets, moves, scores = [], [], []
    for line in SHIPPED_FILE.read_text().splitlines()[1:]:
        name, written, *columns = line.split("\t")
        sets.append(name)
        moves.append([int(move) - 1 for move in written])
        scores.append(tuple(ILLEGAL if score == "x" else int(score) for score in columns))
    return ScoredPositions(game, pad_moves(STANDARD, moves), sets, [*scores])


def _solve_from_the_end(game: ConnectFour) -> dict[Moves, list[int]]:
    """Each move's outcome in positions with ever fewer stones, for as long as the budget lasts."""
    rules = game.rules
    solver, scores = new_solver(rules, TABLE_SLOTS), np.zeros(rules.columns, np.int64)
    solver.budget[0] = NODE_BUDGET
    solved: dict[Moves, list[int]] = {}
    for _, group in sorted(_candidates(game).items(), reverse=True):
        outcomes = {}
        for moves in group:
            score_moves(rules, solver, after_moves(rules, moves), False, scores)
            if UNSOLVED in scores:
                return solved  # a part of a group would be its easier positions
            outcomes[moves] = scores.tolist()
        solved = outcomes | solved
    return solved


def _candidates(game: ConnectFour) -> dict[int, list[Moves]]:
    """Distinct positions by their number of stones, from games that owe nothing to a network."""
    rules, games = game.rules, _fallible_games(game)
    groups: defaultdict[int, dict[Board, Moves]] = defaultdict(dict)
    chance, most = random.Random(0), _POSITIONS // rules.cells
    for stones in range(rules.cells):
        long_enough = [moves[:stones] for moves in games if len(moves) > stones]
        for moves in chance.sample(long_enough, len(long_enough)):
            groups[stones].setdefault(after_moves(rules, moves), moves)
            if len(groups[stones]) == most:
                break
    return {stones: list(group.values()) for stones, group in groups.items()}


def _fallible_games(game: ConnectFour) -> list[Moves]:
    """Between players who look two plies ahead, but make a tenth of their moves at random."""
    rules, generator = game.rules, seeded(0)
    moves = torch.full((_GAMES, rules.cells), NO_MOVE)
    playing = torch.arange(_GAMES)
    for ply in range(rules.cells):
        if not len(playing):
            break
        positions = Positions.of(game, moves[playing])
        scores, legal = minimax_scores(positions, 2), positions.legal()
        is_careless = torch.rand(len(playing), 1, generator=generator) < _RANDOM_SHARE
        choices = legal.where(is_careless, scores == scores.amax(1, keepdim=True))
        moves[playing, ply] = (choices + torch.rand(choices.shape, generator=generator)).argmax(1)
        playing = playing[~bitboard.wins(rules, batches.from_moves(rules, moves[playing]))]
    return [tuple(move for move in game if move != NO_MOVE) for game in moves.tolist()]


def _phases(stones: list[int]) -> list[str]:
    """Each position's set, such as `28-41 stones`: a third of the range that is covered."""
    covered = np.arange(min(stones), max(stones) + 1)
    parts = np.array_split(covered, _PHASES)
    names = {int(count): f"{part[0]}-{part[-1]} stones" for part in parts for count in part}
    return [names[count] for count in stones]
