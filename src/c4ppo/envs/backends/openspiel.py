"""Any suitable OpenSpiel game, on pyspiel states."""

import re
import warnings
from functools import cache
from math import prod
from typing import Any

import numpy as np
import pyspiel
from numpy.typing import ArrayLike

from c4ppo.envs.backends.openspiel_names import MAX_SIZE, canonical_name, load_rules, quiet_errors
from c4ppo.games.connect.game import board_size, connect_x
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError

_KINDS = pyspiel.GameType


@cache
def describe(env_id: str) -> Game:
    """The `Game` for a name such as `connect_four(rows=5,columns=6)`, if it can be played."""
    try:
        with quiet_errors():
            name = canonical_name(env_id)
            _check_suitable(rules := load_rules(name), env_id)
            OpenSpielBoard(rules).observe(0)
    except InputError:
        raise
    except (pyspiel.SpielError, IndexError, ValueError, MemoryError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"OpenSpiel can't play {env_id}: {cause}") from None
    if size := board_size(name):
        return connect_x(*size)
    return Game(
        name,
        name,
        _shape_of(rules),
        rules.num_distinct_actions(),
        _longest_game(rules),
        has_chance=_has_chance(rules),
        hides=_hides(rules),
        payoff_scale=max(rules.max_utility(), -rules.min_utility()),
    )


def _longest_game(rules: pyspiel.Game) -> int:
    """Hex leaves its swap out of the length that it declares, also inside another game."""
    swaps = re.search(r"\bhex\([^()]*\bswap=True", str(rules))
    return rules.max_game_length() + bool(swaps)


def _has_chance(rules: pyspiel.Game) -> bool:
    """Chess960 declares no chance, though it draws its first position."""
    is_declared = rules.get_type().chance_mode == _KINDS.ChanceMode.EXPLICIT_STOCHASTIC
    return is_declared or rules.max_chance_outcomes() > 0


def _hides(rules: pyspiel.Game) -> bool:
    return rules.get_type().information != _KINDS.Information.PERFECT_INFORMATION


def _reads_information_state(rules: pyspiel.Game) -> bool:
    """Where something is hidden, a player needs all that it has seen, and not only the present."""
    kind = rules.get_type()
    is_wanted = _hides(rules) or not kind.provides_observation_tensor
    return is_wanted and kind.provides_information_state_tensor


def _shape_of(rules: pyspiel.Game) -> tuple[int, ...]:
    if _reads_information_state(rules):
        return tuple(rules.information_state_tensor_shape())
    return tuple(rules.observation_tensor_shape())


def _check_suitable(rules: pyspiel.Game, env_id: str) -> None:
    kind = rules.get_type()
    needs = {
        "is not for two players": rules.num_players() == 2,
        "is not zero-sum": kind.utility == _KINDS.Utility.ZERO_SUM,
        "has simultaneous moves": kind.dynamics == _KINDS.Dynamics.SEQUENTIAL,
        "keeps its chance events to itself": kind.chance_mode
        != _KINDS.ChanceMode.SAMPLED_STOCHASTIC,
        "has no observation tensor": kind.provides_observation_tensor
        or kind.provides_information_state_tensor,
    }
    if faults := [fault for fault, met in needs.items() if not met]:
        raise InputError(f"c4ppo can't play {env_id}, which {' and '.join(faults)}")
    # Its sizes are 32-bit numbers, which a huge board overflows to anything.
    sizes = prod(_shape_of(rules)), rules.num_distinct_actions(), rules.max_game_length()
    if not all(0 < size <= MAX_SIZE for size in sizes):
        raise InputError(
            f"{env_id} is too large: the limit is {MAX_SIZE:,} for a game's actions, its moves "
            "and the values of an observation"
        )


class OpenSpielBoard:
    """Its `state` is never at a chance node: those are drawn as soon as they come."""

    def __init__(self, rules: Any, max_moves: int = MAX_SIZE) -> None:
        self.rules, self._reads_history = rules, _reads_information_state(rules)
        self.first_player = 0 if _has_chance(rules) else rules.new_initial_state().current_player()
        self._max_moves = max_moves
        self.restart(0)

    def restart(self, seed: int) -> None:
        self.state, self._chance, self._paid = self.rules.new_initial_state(), seed, 0.0
        self._draw_chance()
        self.seat, self._moves = self.state.current_player() ^ self.first_player, 0

    def play(self, action: int) -> tuple[float, bool]:
        mover, before = self.seat, self._paid
        self.state.apply_action(action)
        self._draw_chance()
        self._paid, player = (
            self.state.player_return(self.first_player),
            self.state.current_player(),
        )
        self._moves += 1
        is_over = player < 0
        if self._moves >= self._max_moves and not is_over:
            warnings.warn(
                f"a game of {self.rules} outlasted the {self._max_moves} moves that OpenSpiel "
                "declares as its longest, and counts as a draw",
                stacklevel=1,
            )
            is_over = True
        self.seat = 1 - mover if is_over else player ^ self.first_player
        return before - self._paid if mover else self._paid - before, is_over

    def legal(self) -> ArrayLike:
        mask = np.zeros(self.rules.num_distinct_actions(), bool)
        mask[self.state.legal_actions()] = True
        return mask

    def observe(self, seat: int) -> ArrayLike:
        return self.view_of(self.state, seat)

    def view_of(self, state: Any, seat: int) -> ArrayLike:
        read = state.information_state_tensor if self._reads_history else state.observation_tensor
        return read(seat ^ self.first_player)

    def _draw_chance(self) -> None:
        """The n-th event's number follows from the seed alone, so paired games share their luck."""
        while self.state.is_chance_node():
            self._chance, share = next_draw(self._chance)
            self.state.apply_action(pyspiel.sample_action(self.state.chance_outcomes(), share)[0])


_GOLDEN_STEP, _WORD = 0x9E3779B97F4A7C15, 2**64 - 1


def next_draw(state: Any) -> tuple[Any, Any]:
    """SplitMix64's next state, and its number in 0..1, for an `int` or an array of `uint64`.

    Seeding one of Python's generators would take longer than a hand of poker.
    """
    number = state = (state + _GOLDEN_STEP) & _WORD
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        number = (number ^ number >> shift) * factor & _WORD
    return state, ((number ^ number >> 31) >> 11) / 2**53


def openspiel_boards(game: Game, count: int) -> list[OpenSpielBoard]:
    rules = load_rules(game.openspiel_name)
    return [OpenSpielBoard(rules, game.max_moves) for _ in range(count)]
