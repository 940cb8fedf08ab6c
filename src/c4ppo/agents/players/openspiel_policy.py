"""An OpenSpiel `Policy`, such as the average policy of CFR, as a player."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import torch
from torch import Tensor

from c4ppo.envs.make import game_of
from c4ppo.envs.simulators import simulator_of
from c4ppo.envs.turn import Turn
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.games.lookahead.best_response import sequence_form
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import seeded

_MOST_HISTORIES = 1_000_000


def is_openspiel_policy(player: object) -> bool:
    return hasattr(player, "action_probabilities") and not isinstance(player, type)


@dataclass(frozen=True)
class OpenSpielPlayer:
    """It asks the policy about one of OpenSpiel's states for each game."""

    policy: Any

    @cached_property
    def game(self) -> Game | None:
        """The policy's own. One that is written in C++ does not tell."""
        if (rules := getattr(self.policy, "game", None)) is None:
            return None
        game = _game_with(rules)
        if rules.get_type().dynamics.name == "SIMULTANEOUS":
            raise InputError(
                f"{game.name} is played in turns here: make the policy for the game that "
                "pyspiel.load_game_as_turn_based gives"
            )
        return game

    def __call__(self, turn: Turn) -> Tensor:
        from c4ppo.envs.backends.openspiel_names import load_rules

        if turn.game.openspiel_name is None:
            raise InputError(f"OpenSpiel does not have the rules of {turn.game.name}")
        rules = load_rules(turn.game.openspiel_name)
        if self.game and self.game.openspiel_name != _game_with(rules).openspiel_name:
            raise InputError(f"this policy is for {self.game.name}, not for {turn.game.name}")
        histories = _histories_of(turn)
        answers = {h: self._probabilities(rules, h, turn.game) for h in dict.fromkeys(histories)}
        return torch.tensor([answers[history] for history in histories])

    def _probabilities(self, rules: Any, history: tuple[int, ...], game: Game) -> list[float]:
        from pyspiel import SpielError

        state, row = rules.new_initial_state(), [0.0] * game.num_actions
        for action in history:
            state.apply_action(action)
        try:
            probabilities = self.policy.action_probabilities(state)
        except SpielError as error:
            raise InputError(
                f"this policy has no answer in {game.name} ({error}): if it is for another game, "
                "give that as env_id"
            ) from None
        for action, probability in probabilities.items():
            row[action] = float(probability)
        return row


def _game_with(rules: Any) -> Game:
    from c4ppo.envs.backends.openspiel_names import name_of_rules

    return game_of(name_of_rules(rules))


def _histories_of(turn: Turn) -> list[tuple[int, ...]]:
    """For each game, moves and chance outcomes that the player to move can't tell from its own."""
    if turn.game.has_hidden_information:
        known = _history_of_each_view(turn.game)
        return [known[view] for view in _views(turn)]
    if turn.game.has_chance:
        states = turn.to_look_ahead("an OpenSpiel policy", weighs_chance=True).state[0]
        return [tuple(state.history()) for state in states]
    return _unpadded(turn.moves)


@lru_cache(maxsize=2)
def _history_of_each_view(game: Game) -> dict[bytes, tuple[int, ...]]:
    """A player is never given the hidden state, so one is looked up that fits what it sees."""
    if not (form := sequence_form(simulator_of(game), _MOST_HISTORIES)):
        raise InputError(
            f"{game.name} is too large for an OpenSpiel policy: with hidden information, the limit "
            f"is {_MOST_HISTORIES:,} histories"
        )
    views = _views(Turn.after(game, form.histories, seeded(0)))
    if len(set(views)) < len(views):
        raise InputError(
            f"an OpenSpiel policy can't play {game.name}, whose observations leave out some of "
            "what a player has seen"
        )
    return dict(zip(views, _unpadded(form.histories), strict=True))


def _views(turn: Turn) -> list[bytes]:
    return [row.tobytes() for row in torch.cat([turn.obs, turn.action_mask], 1).cpu().numpy()]


def _unpadded(histories: Tensor) -> list[tuple[int, ...]]:
    return [tuple(move for move in row if move != NO_MOVE) for row in histories.tolist()]
