"""One game of any kind, as people type and read it.

A *history* is a game's moves together with the outcomes of its chance events.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch

from c4ppo.envs.simulators import simulator_of
from c4ppo.games.batched import CHANCE
from c4ppo.games.game import Game
from c4ppo.games.positions import Positions
from c4ppo.support.errors import InputError

_LONGEST_NAME = 12
"""In words."""


def position_after(game: Game, history: Iterable[int] = (), seed: int = 0) -> Positions:
    """A batch of one game. The seed is for chance that the game does not show."""
    start = Positions.start(simulator_of(game), 1)
    position = start.restarted(~start.over, torch.tensor([seed]))
    for action in history:
        position = position.after(torch.tensor([action]))
    return position


def names_of_moves(position: Positions) -> dict[int, str]:
    """The legal moves, or the outcomes of a chance event."""
    actions = position.options()[1].tolist()
    return {action: position.simulator.move_name(position.state, action) for action in actions}


def read_move(names: dict[int, str], typed: str) -> int:
    """By its name, in any letter case, or else by its number from 1."""
    word = " ".join(typed.split())
    numbers = _own_numbers(names) or {action: str(action + 1) for action in names}
    spellings = (
        {action: " ".join(name.split()) for action, name in names.items()},
        {action: " ".join(name.lower().split()) for action, name in names.items()},
        {action: f"#{action + 1}" for action in names},
        numbers,
    )
    for spelled, form in zip(spellings, (word, word.lower(), word, word), strict=True):
        if len(found := [action for action in spelled if spelled[action] == form]) == 1:
            return found[0]
    if not names:
        raise InputError(f"the game is over before {typed!a}")
    raise InputError(f"{typed!a} is not a legal move: choose from {listed(names)}")


def _own_numbers(names: dict[int, str]) -> dict[int, str]:
    """The numbers in names such as Mancala's `3` or Oshi-Zumo's `Bid: 3`, if they have any.

    A person who types a bare number then means one of those, and not the move's place in the list.
    """
    if any(name.isdecimal() and int(name) != action + 1 for action, name in names.items()):
        return {action: name for action, name in names.items() if name.isdecimal()}
    parts = {action: re.fullmatch(r"(.*[ :])(\d+)", name) for action, name in names.items()}
    found = {action: part for action, part in parts.items() if part}
    is_one_series = len(found) == len(names) and len({part[1] for part in found.values()}) == 1
    return {action: part[2] for action, part in found.items() if is_one_series}


def read_history(game: Game, text: str) -> list[int]:
    """Names or numbers. A name may have spaces, so the longest that fits is taken."""
    position, history, words = position_after(game), [], text.split()
    if game.num_actions < 10 and not game.has_chance and _is_digits(position, text):
        words = [digit for digit in text if digit.isdecimal()]
    while words:
        names = names_of_moves(position)
        known = {" ".join(name.lower().split()) for name in names.values()}
        phrases = [" ".join(words[:n]).rstrip(",;") for n in range(1, _LONGEST_NAME + 1)]
        phrase = max((p for p in phrases if p.lower() in known), key=len, default=phrases[0])
        try:
            history.append(read_move(names, phrase))
        except InputError as error:
            raise InputError(f"move {len(history) + 1}: {error}") from None
        position = position.after(torch.tensor(history[-1:]))
        del words[: len(phrase.split()) or 1]
    return history


def _is_digits(start: Positions, text: str) -> bool:
    """Whether each character is a move, as in `4453`."""
    has_long_numbers = any(n.isdecimal() and len(n) > 1 for n in names_of_moves(start).values())
    return "".join(text.replace(",", " ").split()).isdecimal() and not has_long_numbers


def require_a_mover(position: Positions) -> None:
    if position.over:
        raise InputError("the game is over, so there is no move to choose")
    if position.seat == CHANCE:
        raise InputError(f"chance comes next: add one of {listed(names_of_moves(position))}")


def writer_for(game: Game) -> Callable[[Sequence[int]], str]:
    """A function that writes a history so that `read_history` reads it back."""
    names = names_of_moves(position_after(game))
    if not game.has_chance and all(name == str(action + 1) for action, name in names.items()):
        return game.write_moves
    return lambda history: " ".join(f"#{action + 1}" for action in history)


def listed(names: dict[int, str], most: int = 40) -> str:
    shown = [name if name == str(a + 1) else f"{name} (#{a + 1})" for a, name in names.items()]
    return ", ".join(shown[:most]) + f" and {len(shown) - most} more" * (len(shown) > most)


def drawing_of(position: Positions, seat: int | None) -> Any:
    """The game's own text or image, with only what `seat` may know, or with all for `None`."""
    simulator = position.simulator
    if simulator.hidden_information and seat is not None:
        return simulator.render_view(position.state, seat)
    return simulator.render(position.state)


def text_of(
    position: Positions, history: Sequence[int], seat: int | None, *, in_colour: bool = False
) -> str:
    """The board as text. A game that draws none shows what a network would see."""
    game = position.simulator.game
    if game.extras.board_text and not game.has_hidden_information:
        return game.extras.board_text(history, in_colour)
    if isinstance(drawn := drawing_of(position, seat), str):
        return drawn.rstrip("\n")
    view = position.simulator.observe(position.state, torch.tensor([seat or 0]))
    return np.array2string(view.view(game.board_shape).numpy(), formatter={"all": "{:g}".format})
