"""What a player makes of positions of Connect Four."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from c4ppo.agents import distribution
from c4ppo.agents.agent import Agent
from c4ppo.agents.players.grammar import agent_of
from c4ppo.agents.players.player import Player, Turn, ask
from c4ppo.agents.players.reference import MinimaxPlayer, PerfectPlayer
from c4ppo.agents.players.search import SearchPlayer
from c4ppo.agents.weights_files import pretrained_weights
from c4ppo.envs.make import GameLike, make_env
from c4ppo.evaluation.matches import game_between
from c4ppo.games.connect.exact import require_solver
from c4ppo.games.connect.game import game_for, require_rules
from c4ppo.games.connect.notation import pad_moves
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import STANDARD, Rules
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError
from c4ppo.support.progress import Progress

_POSITIONS_AT_ONCE, _HINT_SIMULATIONS = 1024, 5000


class Opinions(NamedTuple):
    choices: Tensor
    """The probability with which the player picks each column, or all 0 where a bot forfeits."""
    policy: Tensor
    """Its network's policy, or `choices` again if it has no network."""
    values: Tensor | None


def game_to_play(player: Player, env_id: "GameLike | None") -> Game:
    """`env_id`, or else the game of the player's network, or else `c4`."""
    game = game_between([player], env_id)
    if agent := agent_of(player):
        agent.check_plays(game)
    return game


def rules_for(player: Player, env_id: "GameLike | None", who: str) -> Rules:
    """Those of `game_to_play`, which must be plain Connect Four."""
    rules = require_rules(game_to_play(player, env_id), who)
    if isinstance(player, PerfectPlayer):
        require_solver("the perfect player", rules)
    return rules


@torch.no_grad()
def consult(
    player: Player, rules: Rules, moves: Tensor, progress: Progress | None = None, seed: int = 0
) -> Opinions:
    """Ask a player about unfinished games, whose `moves` are padded with -1."""
    agent = agent_of(player)
    choices, policies, values = [], [], []
    for turn in turns_at(rules, moves, player, seed):
        choices.append(ask(player, turn)[0])
        if agent:
            prediction = agent.infer(turn.features(agent), turn.action_mask)
            policies.append(prediction.log_probs.exp().cpu())
            values.append(prediction.values.cpu())
        if progress:
            progress(len(turn))
    return Opinions(
        torch.cat(choices), torch.cat(policies or choices), torch.cat(values) if values else None
    )


def turns_at(rules: Rules, moves: Tensor, player: Player, seed: int = 0) -> Iterator[Turn]:
    """These positions in batches. A timed search gets small ones, so that its progress shows."""
    is_slow = isinstance(player, SearchPlayer) and player.seconds
    for part in moves.split(8 if is_slow else _POSITIONS_AT_ONCE):
        env = make_env(game_for(rules), len(part), seed=seed)
        env.reset(openings=part)
        yield Turn.of(env)


def choose_move(player: Player, position: Position, generator: torch.Generator) -> int:
    rules = position.rules
    seed = int(torch.randint(2**62, (), generator=generator))
    choices = consult(player, rules, pad_moves(rules, [position.moves]), seed=seed).choices
    require_moves(player, choices)
    return int(distribution.sample(choices, generator))


def require_moves(player: Player, choices: Tensor) -> None:
    if not choices.any(1).all():
        raise InputError(f"{player} has forfeited")


def best_network(rules: Rules, player: Player | None = None) -> Agent | None:
    """The one to give hints and verdicts: on the standard board ours, and else the player's."""
    if rules == STANDARD:
        return _pretrained()
    return agent_of(player) if player else None


@cache
def _pretrained() -> Agent:
    return Agent.from_tree(pretrained_weights()).frozen()


def hint(position: Position, opponent: Player, generator: torch.Generator) -> int:
    """A strong player's move, however weak the opponent is."""
    agent = best_network(position.rules, opponent)
    adviser = SearchPlayer(agent, _HINT_SIMULATIONS) if agent else MinimaxPlayer(4)
    return choose_move(adviser, position, generator)
