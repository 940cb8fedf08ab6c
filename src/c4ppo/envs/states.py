"""Single games as OpenSpiel's states: for players that look ahead in any game, and for people."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from c4ppo.envs.wrappers.agent_indicator import AgentIndicator
from c4ppo.games.connect.dominant_state import DominantState
from c4ppo.games.connect.game import ConnectGame
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.support.errors import InputError

State = Any
_LONGEST_NAME = 12


@cache
def _board_of(openspiel_name: str) -> Any:
    from c4ppo.envs.backends.openspiel import OpenSpielBoard
    from c4ppo.envs.backends.openspiel_names import load_rules

    return OpenSpielBoard(load_rules(openspiel_name))


def openspiel_rules(game: Game, who: str) -> Any:
    if game.own_rules:
        raise InputError(f"{who} knows OpenSpiel's games only, not the rules of {game.name}")
    return _board_of(game.openspiel_name).rules


def state_after(game: Game, actions: Iterable[int], who: str) -> State:
    """`actions` may be padded. In a game with chance they include its outcomes."""
    state = openspiel_rules(game, who).new_initial_state()
    if isinstance(game, ConnectGame) and game.dominant_sequence:
        state = DominantState(state, game.dominant_sequence)
    for action in actions:
        if action != NO_MOVE:
            state.apply_action(action)
    return state


def state_after_words(game: Game, text: str, who: str) -> State:
    """Moves as a person types them. A name may have spaces, so the longest that fits is taken."""
    state = state_after(game, [], who)
    words = (
        list(text.replace(" ", ""))
        if game.has_columns and text.replace(" ", "").isdecimal()
        else text.split()
    )
    while words:
        for count in range(min(len(words), _LONGEST_NAME), 0, -1):
            try:
                state.apply_action(read_move(game, state, " ".join(words[:count]).rstrip(",;")))
            except InputError:
                if count == 1:
                    raise
            else:
                del words[:count]
                break
    return state


def child_of(state: State, action: int) -> State:
    (child := state.clone()).apply_action(action)
    return child


def player_of(game: Game, seat: int) -> int:
    """OpenSpiel's number for a seat, and the reverse."""
    return seat ^ _board_of(game.openspiel_name).first_player


def observe(game: Game, states: Sequence[State]) -> tuple[Tensor, Tensor]:
    """What the players to move see, as a batch of games would show it, and their legal moves."""
    board = _board_of(game.openspiel_name)
    seats = [player_of(game, state.current_player()) for state in states]
    views = np.array(list(map(board.view_of, states, seats)), np.float32)
    legal = np.zeros((len(states), game.num_actions), bool)
    for row, state in zip(legal, states, strict=True):
        row[state.legal_actions()] = True
    obs = AgentIndicator().observation(torch.from_numpy(views), torch.tensor(seats))
    return obs, torch.from_numpy(legal)


def names_of_moves(game: Game, state: State) -> dict[int, str]:
    """The legal moves, or the outcomes of a chance event."""
    if game.has_columns:
        return {action: str(action + 1) for action in state.legal_actions()}
    player = state.current_player()
    return {action: state.action_to_string(player, action) for action in state.legal_actions()}


def read_move(game: Game, state: State, typed: str) -> int:
    """By its name, in any letter case, or else by its number from 1."""
    names, word = names_of_moves(game, state), " ".join(typed.split())
    has_numbers = any(name.isdecimal() for name in names.values())  # as Mancala's pits have
    spellings = (
        {action: " ".join(name.split()) for action, name in names.items()},
        {action: " ".join(name.lower().split()) for action, name in names.items()},
        {action: f"#{action + 1}" for action in names},
        {action: str(action + 1) for action in names if not has_numbers},
    )
    for spelled, form in zip(spellings, (word, word.lower(), word, word), strict=True):
        if len(found := [action for action in spelled if spelled[action] == form]) == 1:
            return found[0]
    if not names:
        raise InputError(f"the game is over before {typed!r}")
    raise InputError(f"{typed!r} is not a legal move: choose from {listed(game, names)}")


def written(game: Game, actions: Iterable[int]) -> str:
    """So that `state_after_words` reads them back."""
    return game.write_moves(actions) if game.has_columns else " ".join(f"#{a + 1}" for a in actions)


def listed(game: Game, names: dict[int, str], most: int = 40) -> str:
    shown = [name if game.has_columns else f"{name} (#{a + 1})" for a, name in names.items()]
    return ", ".join(shown[:most]) + f" and {len(shown) - most} more" * (len(shown) > most)


def picture_of(game: Game, state: State, player: int) -> str:
    """The game's own board, with no more than this player may know."""
    if not game.hides:
        numbers = "".join(str((column + 1) % 10) for column in range(game.num_actions))
        return str(state).rstrip("\n") + f"\n{numbers}" * game.has_columns
    if state.get_game().get_type().provides_information_state_string:
        return state.information_state_string(player)
    return state.observation_string(player)
