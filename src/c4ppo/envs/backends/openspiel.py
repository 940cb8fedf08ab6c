"""Any suitable OpenSpiel game, on pyspiel states."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from math import prod
from typing import Any

import numpy as np
import pyspiel
import torch
from open_spiel.python import observation
from torch import Tensor

from c4ppo.envs.backends.openspiel_names import (
    MAX_SIZE,
    TURN_BASED,
    canonical_name,
    is_written_in_python,
    load_rules,
    name_of_rules,
    quiet_errors,
)
from c4ppo.envs.backends.serial import SerialGame
from c4ppo.games.batched import CHANCE, State
from c4ppo.games.chance import after_chance, luck_from
from c4ppo.games.game import Game
from c4ppo.games.positions import Positions
from c4ppo.support.errors import InputError

_KINDS, _CHANCE_PLAYER = pyspiel.GameType, int(pyspiel.PlayerId.CHANCE)


@cache
def describe(env_id: str) -> Game:
    """The `Game` for a name such as `connect_four(rows=5,columns=6)`, if it can be played."""
    try:
        with quiet_errors():
            name = canonical_name(env_id)
            _check_suitable(rules := load_rules(name), env_id)
            game = _described(name, rules)
            start = Positions.start(OpenSpielGame(game, torch.device("cpu")), 1)
            after_chance(start, luck_from(start.length)).observe()
    except InputError:
        raise
    except (pyspiel.SpielError, IndexError, ValueError, MemoryError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"OpenSpiel can't play {env_id}: {cause}") from None
    return game


def env_id_of(rules: pyspiel.Game) -> Any:
    """The name of a loaded game, or else, for a user's own, a function that returns it."""
    if not _is_own(rules):
        return name_of_rules(rules)

    def make() -> pyspiel.Game:
        return rules

    make.__name__ = type(rules).__name__
    return vars(rules).setdefault("_c4ppo_env_id", make)  # one function, so that games compare


def describe_own(rules: pyspiel.Game) -> Game:
    """The `Game` for what a user's class or function has made."""
    name, rules = rules.get_type().short_name, _in_turns(rules)
    _check_suitable(rules, name)
    game = _described(name, rules)
    return replace(game, openspiel_name=None, own_rules=True, is_openspiel_class=True)


def _is_own(rules: pyspiel.Game) -> bool:
    return not type(rules).__module__.startswith(("pyspiel", "open_spiel"))


def _in_turns(rules: pyspiel.Game) -> pyspiel.Game:
    is_simultaneous = rules.get_type().dynamics == _KINDS.Dynamics.SIMULTANEOUS
    return pyspiel.convert_to_turn_based(rules) if is_simultaneous else rules


def _described(name: str, rules: pyspiel.Game) -> Game:
    return Game(
        name,
        name,
        _shape_of(rules),
        rules.num_distinct_actions(),
        _longest_game(rules),
        has_chance=_has_chance(rules),
        has_hidden_information=_hides(rules),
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
        "is not played in turns": kind.dynamics == _KINDS.Dynamics.SEQUENTIAL,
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


class OpenSpielGame(SerialGame):
    """A board is one of OpenSpiel's states. Seat 0 moves first, or with chance is its player 0."""

    def __init__(self, game: Game, device: torch.device, own: pyspiel.Game | None = None) -> None:
        self._own = own  # the turn-based form does not keep a Python object alive
        self.rules = rules = load_rules(game.openspiel_name) if own is None else _in_turns(own)
        self._first_player = 0 if game.has_chance else rules.new_initial_state().current_player()
        self._reads_history = _reads_information_state(rules)
        self._is_native = own is None and not is_written_in_python(rules)
        if self._is_native:  # on the others, OpenSpiel's own playouts crash
            self.random_playouts = self._random_playouts
        size = game.num_actions + game.observation_size
        self.moves_a_second = min(50_000, 80_000_000 // size // (1 + game.has_chance))
        super().__init__(game, device)

    def new_board(self) -> Any:
        return self.rules.new_initial_state()

    def restarted_board(self, board: Any, seed: int) -> Any:
        return self.new_board()

    def copied_board(self, board: Any) -> Any:
        return board.clone()

    def seat_on(self, board: Any) -> int:
        player = board.current_player()
        return CHANCE if player == _CHANCE_PLAYER else max(player, 0) ^ self._first_player

    def masks_of(self, boards: Sequence[Any]) -> np.ndarray:
        listed: list[list[int]] = [
            board.legal_actions() if board.current_player() >= 0 else [] for board in boards
        ]
        rows = np.arange(len(boards)).repeat([len(moves) for moves in listed])
        masks = np.zeros((len(boards), self.num_actions), bool)
        masks[rows, np.fromiter(chain.from_iterable(listed), np.int64, len(rows))] = True
        return masks

    def play_on(self, board: Any, action: int) -> tuple[float, bool]:
        player = board.current_player()
        payee = player if player >= 0 else self._first_player
        before = board.player_return(payee)
        board.apply_action(action)
        if not (is_over := board.is_terminal()) and board.move_number() >= self.max_moves:
            self._warn_if_too_long(board)
        return board.player_return(payee) - before, is_over

    def view_of(self, board: Any, seat: int) -> list[float]:
        read = board.information_state_tensor if self._reads_history else board.observation_tensor
        return read(seat ^ self._first_player)

    def views_of(self, boards: Sequence[Any], seats: list[int]) -> np.ndarray:
        """OpenSpiel writes into a buffer many times as fast as it makes a list."""
        if not self._is_native:
            return super().views_of(boards, seats)
        kind = observation.INFO_STATE_OBS_TYPE if self._reads_history else None
        observer = observation.make_observation(self.rules, kind)
        views = np.empty((len(boards), len(observer.tensor)), np.float32)
        for row, (board, seat) in enumerate(zip(boards, seats, strict=True)):
            observer.set_from(board, seat ^ self._first_player)
            views[row] = observer.tensor
        return views

    def outcomes(self, state: State) -> tuple[Tensor, Tensor]:
        listed = [board.chance_outcomes() for board in state[0]]
        counts = np.array([len(pairs) for pairs in listed])
        numbers = np.fromiter(chain.from_iterable(chain.from_iterable(listed)), np.float64)
        table = np.zeros((len(listed), counts.max(), 2))
        table[np.arange(counts.max()) < counts[:, None]] = numbers.reshape(-1, 2)
        return self._tensor(table[..., 0]).long(), self._tensor(table[..., 1])

    def render(self, state: State) -> str:
        return str(state[0][0])

    def render_view(self, state: State, seat: int) -> str:
        board, player = state[0][0], seat ^ self._first_player
        kind = self.rules.get_type()
        # With simultaneous moves, the information state may be a bare list of the earlier moves.
        prefers_board = kind.short_name == TURN_BASED and kind.provides_observation_string
        if kind.provides_information_state_string and not prefers_board:
            text = board.information_state_string(player)
        else:
            text = board.observation_string(player)
        # The turn-based form adds a line of its own, which numbers the end of a game as player -4.
        return re.sub(r"\ACurrent player: -?\d+\n", "", text)

    def move_name(self, state: State, action: int) -> str:
        return state[0][0].action_to_string(state[0][0].current_player(), action)

    def _random_playouts(self, state: State, seed: int) -> Tensor:
        """In C++, many times as fast as stepping the games from Python."""
        bots = [pyspiel.make_uniform_random_bot(player, seed ^ player) for player in (0, 1)]
        results = [
            pyspiel.evaluate_bots(b, bots, (seed + n) % 2**31) for n, b in enumerate(state[0])
        ]
        return self._tensor(np.array(results)[:, self._first_player])

    def _warn_if_too_long(self, board: Any) -> None:
        moves = sum(step.player >= 0 for step in board.full_history())
        if moves >= self.max_moves and not board.is_chance_node():
            warnings.warn(
                f"a game of {self.rules} outlasted the {self.max_moves} moves that OpenSpiel "
                "declares as its longest, and counts as a draw",
                stacklevel=1,
            )
