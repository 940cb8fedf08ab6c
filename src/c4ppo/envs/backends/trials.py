"""Trial games of a user's own environment, since PettingZoo declares little about a game.

The budgets count moves and not seconds, so that every machine draws the same conclusions.
"""

import logging
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
from pettingzoo import AECEnv

from c4ppo.envs.backends.aec_steps import Rewards
from c4ppo.envs.backends.pettingzoo import AecBoard
from c4ppo.games.game import Game
from c4ppo.support.seeding import global_states

_MOST_GAMES, _FEWEST_GAMES, _RANDOM_MOVES = 200, 8, 600
_MOST_HABITS, _HABIT_MOVES = 32, 200
_PROBE_MOVES, _MOST_ALTERNATIVES = 800, 32
_FIRST_NOTICE_SECONDS, _NOTICE_SECONDS = 3, 15


class View(NamedTuple):
    """A position. Observations are kept as hashes, since they are only compared."""

    seat: int
    own: int
    """What the player to move sees."""
    other: int
    """What the waiting player sees."""
    legal: bytes

    @property
    def legal_moves(self) -> list[int]:
        return np.flatnonzero(np.frombuffer(self.legal, bool)).tolist()


class Move(NamedTuple):
    before: View
    action: int
    rewards: Rewards
    ends_game: bool


Trial = list[Move]
Chooser = Callable[[int, View], int | None]
"""Gives the move after so many moves, or `None` to stop there."""


class Trials:
    """Plays games on one environment. If that takes long, it says how far it has come."""

    def __init__(self, env: AECEnv, game: Game) -> None:
        self._name, self._moves = game.name, 0
        self._notice_at = time.monotonic() + _FIRST_NOTICE_SECONDS
        self._board = AecBoard(env, replace(game, has_chance=True), seed=0)

    def random_games(self) -> list[Trial]:
        """The n-th has the seed 2n."""
        choose, games, start = random.Random(0).choice, [], self._moves
        for seed in range(0, 2 * _MOST_GAMES, 2):
            games.append(self._play(seed, lambda _, view: choose(view.legal_moves)))
            if len(games) >= _FEWEST_GAMES and self._moves - start >= _RANDOM_MOVES:
                break
        return games

    def games_of_habit(self, num_actions: int, longest: int) -> list[Trial]:
        """Both players always make the legal move that they like best, for up to `longest` moves.

        That reaches extremes that random moves seldom do, such as raising at every turn.
        """
        rng, in_order = np.random.default_rng(0), np.arange(num_actions)
        games, start = [], self._moves
        for seed in range(_MOST_HABITS):
            liking = (in_order, -in_order)[seed] if seed < 2 else rng.permutation(num_actions)
            games.append(self._play(seed, _by_liking(liking, longest)))
            if seed and self._moves - start >= _HABIT_MOVES:
                break
        return games

    def go_alike(self, games: Sequence[Trial], *, same_seeds: bool) -> bool:
        """Whether the moves of `random_games` give the same games again."""
        return all(
            _are_alike(self._play(2 * n + (not same_seeds), _following(_actions(game))), game)
            for n, game in enumerate(games)
        )

    def draws_globally(self, games: Sequence[Trial]) -> bool:
        """Whether a move of `random_games` draws from a global generator."""
        for number, game in enumerate(games):
            self._board.restart(2 * number)
            before = global_states()
            self._play_on(_following(_actions(game)), 0)
            if global_states() != before:
                return True
        return False

    def hides_a_move(self, games: Sequence[Trial]) -> bool:
        """Whether another move can leave the opponent's view the same, and yet change the game."""
        start = self._moves
        for game, ply, alternative, reply in _alternatives(games):
            if self._moves - start >= _PROBE_MOVES:
                break
            actions = _actions(game)
            actions[ply] = alternative
            varied = self._play(0, _following(actions[:reply]), skipped=actions[:ply])
            if len(varied) < reply - ply or varied[-1].ends_game:
                continue
            seen, was_seen = self._view(), game[reply].before
            if (seen.seat, seen.own, seen.legal) != (was_seen.seat, was_seen.own, was_seen.legal):
                continue
            # Two moves may simply do the same. Then all that follows is the same too.
            if not _are_alike(self._play_on(_following(actions), reply), game[reply:]):
                return True
        return False

    def _play(self, seed: int, choose: Chooser, skipped: Sequence[int] = ()) -> Trial:
        """A new game, whose first moves, the `skipped` ones, are not recorded."""
        self._board.restart(seed)
        for action in skipped:
            self._move(action)
        return self._play_on(choose, len(skipped))

    def _play_on(self, choose: Chooser, ply: int) -> Trial:
        moves: Trial = []
        while not (moves and moves[-1].ends_game):
            if (action := choose(ply + len(moves), view := self._view())) is None:
                break
            is_over = self._move(action)
            moves.append(Move(view, action, self._board.rewards, is_over))
        return moves

    def _view(self) -> View:
        board = self._board
        own, other = (hash(board.observe(s).tobytes()) for s in (board.seat, 1 - board.seat))
        return View(board.seat, own, other, board.legal().tobytes())

    def _move(self, action: int) -> bool:
        self._moves += 1
        if (now := time.monotonic()) >= self._notice_at:
            self._notice_at = now + _NOTICE_SECONDS
            logging.getLogger("c4ppo").info(
                f"Playing trial games of {self._name}, to see what kind of game it is: "
                f"{self._moves:,} moves so far..."
            )
        return self._board.play(action)[1]


def _actions(game: Trial) -> list[int]:
    return [move.action for move in game]


def _are_alike(one: Trial, other: Trial) -> bool:
    def story(game: Trial) -> list[object]:
        # A game that pays by `env.rewards` may keep no proper account for `last()`.
        return [
            (before, paid.in_last if paid.is_unlisted else paid.listed, ends_game)
            for before, _, paid, ends_game in game
        ]

    return story(one) == story(other)


def _following(actions: Sequence[int]) -> Chooser:
    """Makes these moves for as long as they are legal."""
    return lambda ply, view: (
        actions[ply] if ply < len(actions) and view.legal[actions[ply]] else None
    )


def _by_liking(liking: np.ndarray, longest: int) -> Chooser:
    return lambda ply, view: max(view.legal_moves, key=liking.item) if ply < longest else None


def _alternatives(games: Sequence[Trial]) -> Iterator[tuple[Trial, int, int, int]]:
    """A game, a ply, another legal move there, and the ply at which the opponent moves next.

    The plies take turns, so that a small budget reaches every phase of the game.
    """
    rng = random.Random(0)

    def at(ply: int) -> Iterator[tuple[Trial, int, int, int]]:
        for game in {tuple(_actions(game[: ply + 1])): game for game in games}.values():
            later = range(ply + 1, len(game))
            reply = next((n for n in later if game[n].before.seat != game[ply].before.seat), None)
            if reply is not None:
                others = [move for move in game[ply].before.legal_moves if move != game[ply].action]
                for move in rng.sample(others, min(len(others), _MOST_ALTERNATIVES)):
                    yield game, ply, move, reply

    by_ply = [at(ply) for ply in range(max(map(len, games)))]
    return filter(None, chain.from_iterable(zip_longest(*by_ply)))
