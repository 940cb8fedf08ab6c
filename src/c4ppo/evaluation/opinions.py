"""What a player makes of given positions."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.grammar import agent_of, agents_of, label_of
from c4ppo.agents.players.mixture import ask_as_new_games
from c4ppo.agents.players.player import Player, ask
from c4ppo.agents.players.reference import MctsPlayer, MinimaxPlayer, PerfectPlayer
from c4ppo.agents.players.search import SearchPlayer
from c4ppo.agents.weights_files import pretrained_weights
from c4ppo.collect import distribution
from c4ppo.envs.make import GameLike
from c4ppo.envs.turn import Turn
from c4ppo.evaluation.matches import game_between
from c4ppo.games.game import Game
from c4ppo.games.positions import padded
from c4ppo.support.errors import InputError
from c4ppo.support.progress import Progress
from c4ppo.support.seeding import seeded

_POSITIONS_AT_ONCE = 1024
_LOOKING_AHEAD: dict[type, str] = {
    MinimaxPlayer: "minimax",
    PerfectPlayer: "the solver",
    MctsPlayer: "mcts",
    SearchPlayer: "search",
}
_HINT_SIMULATIONS, _HINT_SIMULATIONS_IN_GENERAL = 5000, 400


class Opinions(NamedTuple):
    choices: Tensor
    """The probability with which the player picks each move, or all 0 where a bot forfeits."""
    policy: Tensor
    """Its network's policy, or `choices` again if it has no network."""
    values: Tensor | None


def game_to_play(player: Player, env_id: "GameLike | None") -> Game:
    """`env_id`, or else the game of the player's network, or else `c4`."""
    game = game_between([player], env_id)
    for agent in agents_of(player):
        agent.check_plays(game)
    check_may_look_ahead(player, game)
    return game


def check_may_look_ahead(player: Player, game: Game) -> None:
    """Refuse now what a built-in player would refuse at its first move."""
    if who := _LOOKING_AHEAD.get(type(player)):
        game.require_foresight(who, weighs_chance=who in ("mcts", "search"))


@torch.no_grad()
def consult(
    player: Player, game: Game, histories: Tensor, progress: Progress | None = None
) -> Opinions:
    """Ask a player about unfinished games, whose `histories` are padded with -1."""
    agent = agent_of(player)
    choices, policies, values = [], [], []
    for turn in turns_at(game, histories, player):
        choices.append(ask_as_new_games(player, turn))
        if agent:
            prediction = agent.infer(turn.features(agent), turn.action_mask)
            policies.append(prediction.log_probs.exp().cpu())
            values.append(prediction.values.cpu())
        if progress:
            progress(len(turn))
    return Opinions(
        torch.cat(choices), torch.cat(policies or choices), torch.cat(values) if values else None
    )


def turns_at(game: Game, histories: Tensor, player: Player) -> Iterator[Turn]:
    """These positions in batches. A timed search gets small ones, so that its progress shows."""
    is_slow = isinstance(player, SearchPlayer) and player.seconds
    for part in histories.split(8 if is_slow else _POSITIONS_AT_ONCE):
        yield Turn.after(game, part, seeded(0))


def turn_after(game: Game, history: Sequence[int], generator: torch.Generator) -> Turn:
    return Turn.after(game, padded([list(history)]), generator)


def choose_move(player: Player, turn: Turn) -> int:
    """Its move in a batch of one game."""
    require_moves(player, choices := ask(player, turn)[0])
    if not turn.action_mask[0, move := int(distribution.sample(choices, turn.generator))]:
        raise InputError(f"{label_of(player)} chose the illegal action {move}")
    return move


def require_moves(player: Player, choices: Tensor) -> None:
    if not choices.any(1).all():
        raise InputError(f"{player} has forfeited")


def best_network(game: Game, player: Player | None = None) -> Agent | None:
    """The one to give hints and verdicts: `pretrained` in its own game, and else the player's."""
    if game == _pretrained().game:
        return _pretrained()
    return agent_of(player) if player else None


@cache
def _pretrained() -> Agent:
    return Agent.from_tree(pretrained_weights()).without_stored_moves().frozen()


def adviser(game: Game, opponent: Player) -> Player:
    """Who gives hints: a strong player, however weak the opponent is, where one can look ahead."""
    if game.has_hidden_information or game.has_chance:
        return opponent
    if agent := best_network(game, opponent):
        count = _HINT_SIMULATIONS if game.extras.searcher else _HINT_SIMULATIONS_IN_GENERAL
        return SearchPlayer(agent, count)
    return MinimaxPlayer(4 if game.extras.searcher else 2)
