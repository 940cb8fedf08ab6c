"""The prover: it finds the moves to store, so that a player is sure of a result from one seat.

It walks every game that the player can meet. From each game that ends worse than the target, it
goes back to the last position in which the target could still be reached, and stores a move that
reaches it. The stored moves open new games, which are walked in turn, until none falls short.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Protocol

import numpy as np

from c4ppo.games.game import NO_MOVE
from c4ppo.games.lookahead.graph import Graph, Level, check_fits
from c4ppo.support.errors import InputError

_NO_KEYS = np.zeros(0, np.int64)
_EMPTY = Level(_NO_KEYS, np.zeros(0, np.int8))
KeysByTurn = dict[int, np.ndarray]


class Strategy(Protocol):
    """The player that is being proven. Both methods answer in parts, so that work can stop."""

    def moves_in(self, keys: np.ndarray) -> Iterator[tuple[Level, np.ndarray]]:
        """Each move that it may make, its top move first; and the keys that have a stored move."""

    def store_moves(self, keys: np.ndarray) -> Iterator[Level]:
        """Store a move that reaches the target in each position, or else give `NO_MOVE`."""


class Prover:
    """Its `levels` and `stored` are valid at any time, so a later prover can go on from them.

    Attributes:
        levels: By turn, the positions that have been asked about. One that has several moves is
            there once for each.
        stored: By turn, the keys of the positions that have a stored move.
    """

    def __init__(self, graph: Graph, strategy: Strategy, target: int) -> None:
        self.graph, self._strategy, self._target = graph, strategy, target
        self.levels: dict[int, Level] = defaultdict(lambda: _EMPTY)
        self.stored: KeysByTurn = defaultdict(lambda: _NO_KEYS)

    def run(self) -> None:
        """It ends with a walk of all the games, in which none has fallen short."""
        while failures := self._walk_all_games():
            corrected = self._correct(failures)
            while corrected and self.graph.keys_are_observations:
                corrected = self._correct(self._walk_new_games(corrected))

    def stored_and_reached(self) -> Level:
        """After `run`, the stored moves that the games still lead to."""
        reached = (_only(self.levels[turn], keys) for turn, keys in self.stored.items())
        return joined(_EMPTY, *reached)

    def top_moves(self, turn: int, keys: np.ndarray) -> np.ndarray:
        """After `run`, the player's first choice in positions that it can reach."""
        level = self.levels[turn]
        return level.moves[level.keys.searchsorted(keys)]

    def _walk_all_games(self) -> KeysByTurn:
        """Returns the positions from which a game ends short of the target by the next turn."""
        if not self.graph.keys_are_observations:
            # A stored move then also changes the move in other positions that look the same.
            self.levels.clear()
            self.stored.clear()
        failures: KeysByTurn = {}
        keys, turn = self.graph.start().keys, 0
        while len(keys):
            self._ask_about_new(keys, turn)
            self.levels[turn] = _only(self.levels[turn], keys)
            keys = self._follow(self.levels[turn], turn, failures)
            turn += 1
        for unreached in [later for later in self.levels if later >= turn]:
            del self.levels[unreached]
        return failures

    def _walk_new_games(self, corrected: dict[int, Level]) -> KeysByTurn:
        """The same from the moves that were just stored, up to positions that are known."""
        failures: KeysByTurn = {}
        keys = _NO_KEYS
        for turn in count(min(corrected)):
            if not len(keys) and turn > max(corrected):
                break
            level = joined(self._ask_about_new(keys, turn), corrected.get(turn, _EMPTY))
            keys = self._follow(level, turn, failures)
        return failures

    def _ask_about_new(self, keys: np.ndarray, turn: int) -> Level:
        answers, stored = [_EMPTY], [self.stored[turn]]
        try:
            unknown = keys[~_is_among(keys, self.levels[turn].keys)]
            for part, with_stored_move in self._strategy.moves_in(unknown):
                answers.append(part)
                stored.append(with_stored_move)
        finally:  # a stop loses no answer
            new = joined(*answers)
            self.levels[turn] = _merged(self.levels[turn], new)
            self.stored[turn] = np.unique(np.concatenate(stored))
        return new

    def _follow(self, level: Level, turn: int, failures: KeysByTurn) -> np.ndarray:
        """The positions of the next turn. Those of this one that fall short go into `failures`."""
        check_fits(self.graph, len(level.keys), "the proof's next turn")
        replies = self.graph.replies(level, turn)
        if len(failed := level.keys[replies.endings < self._target]):
            failures[turn] = failed
        return replies.keys

    def _correct(self, failures: KeysByTurn) -> dict[int, Level]:
        """Go back from the failures, turn by turn. Returns the moves that it has stored."""
        corrected, hopeless = {}, _NO_KEYS
        for turn in reversed(range(max(failures, default=-1) + 1)):
            parents = self.graph.parents(hopeless, self.levels[turn]) if len(hopeless) else _NO_KEYS
            if not len(suspects := np.union1d(failures.get(turn, _NO_KEYS), parents)):
                hopeless = _NO_KEYS
                continue
            saved, hopeless = self._solve(suspects, turn)
            if len(saved.keys):
                corrected[turn] = saved
        if len(hopeless):
            raise InputError("the game's rules gave different results for the same moves")
        return corrected

    def _solve(self, suspects: np.ndarray, turn: int) -> tuple[Level, np.ndarray]:
        """The moves that save some of these positions, and the keys of all the others."""
        parts = [_EMPTY]
        try:
            for part in self._strategy.store_moves(suspects):
                parts.append(part)
        finally:
            solved = joined(*parts)
            saved = _rows(solved, solved.moves != NO_MOVE)
            # The hopeless ones are forgotten, so that a new game that meets one fails in turn.
            others = _rows(self.levels[turn], ~_is_among(self.levels[turn].keys, solved.keys))
            self.levels[turn] = _merged(others, saved)
            self.stored[turn] = np.union1d(self.stored[turn], saved.keys)
        return saved, solved.keys[solved.moves == NO_MOVE]


def joined(*levels: Level) -> Level:
    return Level(*map(np.concatenate, zip(*levels, strict=True)))


def _rows(level: Level, which: np.ndarray) -> Level:
    return Level(level.keys[which], level.moves[which])


def _only(level: Level, keys: np.ndarray) -> Level:
    return _rows(level, _is_among(level.keys, keys))


def _merged(level: Level, new: Level) -> Level:
    """Both are sorted, and so is the result."""
    if not len(level.keys) or not len(new.keys):
        return level if len(level.keys) else new
    places = level.keys.searchsorted(new.keys)
    return Level(np.insert(level.keys, places, new.keys), np.insert(level.moves, places, new.moves))


def _is_among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.isin` for sorted arrays, which takes a fraction of its time and memory."""
    if not len(others):
        return np.zeros(len(keys), bool)
    return others[others[:-1].searchsorted(keys)] == keys
