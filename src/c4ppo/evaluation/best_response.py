"""A policy's exact exploitability in a small game, and our players as OpenSpiel's policies."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch

from c4ppo.agents.players.grammar import PlayerLike, as_player, label_of
from c4ppo.agents.players.mixture import members_of, weights_after
from c4ppo.agents.players.player import Player, ask
from c4ppo.envs.make import GameLike
from c4ppo.envs.samples import size_of
from c4ppo.envs.simulators import simulator_of
from c4ppo.envs.turn import Turn
from c4ppo.evaluation.opinions import game_to_play, turn_after, turns_at
from c4ppo.games.game import Game
from c4ppo.games.lookahead.best_response import SequenceForm, sequence_form
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import seeded

MAX_HISTORIES, HISTORIES_IN_A_RUN = 1_000_000, 30_000


def as_openspiel_policy(agent: PlayerLike, env_id: "GameLike | None" = None) -> Any:
    """An `open_spiel.python.policy.Policy` that plays as the agent does in a match.

    Args:
        agent: An agent, a name, a `Lineup`, or a function that returns probabilities.
        env_id: By default the network's game.
    """
    from open_spiel.python.policy import Policy

    from c4ppo.envs.backends.openspiel_names import load_rules

    player = as_player(agent)
    game = game_to_play(player, env_id)
    if not game.is_in_openspiel:
        raise InputError(f"OpenSpiel does not have the rules of {game.name}")

    class OwnPolicy(Policy):
        def action_probabilities(
            self, state: Any, player_id: int | None = None
        ) -> dict[int, float]:
            if state.is_simultaneous_node():
                raise InputError(
                    f"{game.name} is played in turns here: ask about a state of the game that "
                    "pyspiel.load_game_as_turn_based gives"
                )
            turn = turn_after(game, state.history(), seeded(0))
            policies = torch.cat([_policy(member, turn) for member in members_of(player)[0]])
            chances = weights_after(player, game, state.history()) @ policies
            return {action: float(chances[action]) for action in state.legal_actions()}

    return OwnPolicy(load_rules(game.openspiel_name), [0, 1])


def half_nash_conv(player: Player, game: Game) -> float:
    """What a best response wins against the player, as the mean over the two seats."""
    members, weights = members_of(player)
    # A plan has each move's reach in it, so a mixture's plan is the mean of its members' plans.
    return form_of(game).exploitability(np.array(weights) @ plans_of(members, game))


def form_of(game: Game) -> SequenceForm:
    return _quick_form_of(game) or _sequence_form_of(game)


def plans_of(players: list[Player], game: Game) -> np.ndarray:
    """Each player's policy in sequence form, (players, sequences). None of them is a mixture."""
    form = form_of(game)
    parts = [
        torch.stack([_policy(player, turn) for player in players])
        for turn in turns_at(game, form.histories, players[0])
    ]
    return np.stack([form.plan(policy) for policy in torch.cat(parts, 1).numpy()])


def is_quick_to_exploit(game: Game) -> bool:
    """Whether a run can afford it each time that it rates the learner."""
    return _quick_form_of(game) is not None


def _quick_form_of(game: Game) -> SequenceForm | None:
    simulator = simulator_of(game)
    # PettingZoo may have to replay a game for each branch, which only a secret makes worthwhile.
    if not simulator.shows_chance and (game.has_chance or not game.has_hidden_information):
        return None
    most = min(HISTORIES_IN_A_RUN, simulator.moves_a_second)
    return _form_of(game, game.factory, 4 * most) if size_of(game).histories <= most else None


def _sequence_form_of(game: Game) -> SequenceForm:
    if game.has_chance and not simulator_of(game).shows_chance:
        raise InputError(
            f"a best response needs the odds of the chance events inside {game.name}: write it as "
            "a BatchedGame, or use --method train"
        )
    is_hopeless = size_of(game).histories > 2 * MAX_HISTORIES
    if is_hopeless or not (form := _form_of(game, game.factory, MAX_HISTORIES)):
        raise InputError(
            f"{game.name} is too large for an exact best response, with over {MAX_HISTORIES:,} "
            "histories: use --method train"
        )
    return form


@lru_cache(maxsize=4)
def _form_of(game: Game, _factory: object, most_histories: int) -> SequenceForm | None:
    return sequence_form(simulator_of(game), most_histories)


def _policy(player: Player, turn: Turn) -> torch.Tensor:
    chances, told = ask(player, turn)
    if not told:
        raise InputError(f"{label_of(player)} tells only its moves: this needs their probabilities")
    if (chances * ~turn.action_mask).any():
        raise InputError(f"{label_of(player)} gives an illegal move a probability")
    return chances.double() / chances.double().sum(1, keepdim=True)
