"""The one interface through which rollouts, matches and the league ask for moves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.envs.env import Env
from c4ppo.envs.make import simulator_of
from c4ppo.envs.views import Views
from c4ppo.games.batched import CHANCE
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.games.positions import Positions, without_padding
from c4ppo.games.simulator import select_rows
from c4ppo.support.checked_once import anything_may_change
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import name_of, running


@dataclass
class Turn:
    """A batch of unfinished games, each from the side of its player to move."""

    game: Game
    obs: Tensor
    """(games, observation size)."""
    action_mask: Tensor
    """The legal moves, (games, actions)."""
    moves: Tensor
    """The moves so far, padded with -1, (games, any). Where something is hidden, all are -1."""
    generator: torch.Generator
    """A player that needs chance draws it from here, so that games can be repeated."""
    positions: Positions | None = field(default=None, repr=False)
    """The games' states, where nothing is hidden. Play on only from a `copy` of them."""
    _features: dict[object, Tensor] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, env: Env) -> "Turn":
        return cls.at(env.game, env.positions, env.moves, env.generator)

    @classmethod
    def of_running_games(cls, env: Env) -> "Turn":
        """Only the games that are not over, which saves observing the others."""
        rows = (~env.over).nonzero()[:, 0]
        moves = _moves_in(env.game, env.moves, rows)
        return cls.at(env.game, env.positions.select(rows), moves, env.generator)

    @classmethod
    def at(
        cls, game: Game, positions: Positions, moves: Tensor, generator: torch.Generator
    ) -> "Turn":
        obs, legal = positions.observe(), positions.legal()
        if game.has_hidden_information:
            return cls(game, obs, legal, _blank(*moves.shape, like=moves), generator)
        return cls(game, obs, legal, moves, generator, positions)

    @classmethod
    def after(cls, game: Game, histories: Tensor, generator: torch.Generator) -> "Turn":
        """After these moves and chance outcomes, which are padded with -1."""
        simulator, histories = simulator_of(game), histories.long()
        moves = torch.full((len(histories), simulator.max_moves + 1), NO_MOVE)
        if game.has_chance:
            positions = Positions.start(simulator, len(histories))
            for actions in without_padding(histories).T:
                made = actions.masked_fill(positions.seat == CHANCE, NO_MOVE)
                moves.scatter_(1, positions.length[:, None], made[:, None])
                positions = positions.after(actions)
        else:
            positions = Positions.of(simulator, histories)
            moves[:, : histories.shape[1]] = histories
        return cls.at(game, positions, moves, generator)

    def __len__(self) -> int:
        return len(self.obs)

    def select(self, rows: Tensor) -> "Turn":
        features = {key: table.index_select(0, rows) for key, table in self._features.items()}
        obs, mask = select_rows((self.obs, self.action_mask), rows)
        moves = _moves_in(self.game, self.moves, rows)
        positions = None if self.positions is None else self.positions.select(rows)
        return Turn(self.game, obs, mask, moves, self.generator, positions, features)

    def to_look_ahead(self, who: str, *, weighs_chance: bool = False) -> Positions:
        """The positions, for a player that may see all of them."""
        game, positions = self.game, self.positions
        game.require_foresight(who, weighs_chance=weighs_chance)
        if not game.has_chance:  # so the moves give the same positions on the fastest backend
            fastest = simulator_of(game, self.moves.device)
            if positions is None or positions.simulator.moves_a_second < fastest.moves_a_second:
                return Positions.of(fastest, self.moves)
        if positions is None:
            raise InputError(f"{who} needs the chance events of {game.name}, which a rollout lacks")
        if game.has_chance and not positions.simulator.shows_chance:
            raise InputError(f"{who} would foresee the chance events inside {game.name}")
        return positions

    def features(self, agent: Agent) -> Tensor:
        """The agent's features of these games. Agents with the same `features` share them."""
        if agent.features not in self._features:
            # A match is refereed on the CPU, where one kernel does what takes a GPU a thousand.
            obs = self.obs.to(agent.device) if agent.network_source else self.obs
            self._features[agent.features] = agent.compute_features(obs, self.positions)
        return self._features[agent.features]


def _moves_in(game: Game, moves: Tensor, rows: Tensor) -> Tensor:
    if game.has_hidden_information:
        return _blank(len(rows), moves.shape[1], like=moves)
    return moves.index_select(0, rows)


def _blank(*shape: int, like: Tensor) -> Tensor:
    """Moves that are all hidden. They take no memory, though a game may allow thousands."""
    return like.new_full((), NO_MOVE).expand(shape)


Player = Callable[[Turn], Tensor]
"""Returns each action's probability, (games, actions), or just its moves, (games,)."""


class Bot:
    """A player that is a program of its own. It forfeits a game by returning `NO_MOVE`.

    It may keep state for each game, so a match gives it only a few at a time.
    """

    games_at_once: int


class HasTable:
    """A player whose probabilities in every view of a small game are known in advance."""

    views: Views
    table: Tensor
    """(views, actions)."""


def uniform_over(chosen: Tensor) -> Tensor:
    return chosen / chosen.sum(1, keepdim=True)


@torch.no_grad()
def ask(player: Player, turn: Turn) -> tuple[Tensor, bool]:
    """A player's probabilities, and whether it told them, as opposed to only its moves.

    Where a bot forfeits, the row is all 0.
    """
    shape, is_ours = turn.action_mask.shape, type(player).__module__.startswith("c4ppo.")
    if isinstance(player, Bot) or not is_ours:
        with running(f"the player {name_of(player)}"), anything_may_change():
            answer = torch.as_tensor(player(turn), device=turn.obs.device)
    else:
        answer = player(turn).to(turn.obs.device)
    if isinstance(player, Bot):
        return (answer[:, None] == torch.arange(shape[1], device=answer.device)).float(), False
    if answer.shape == shape:
        totals = answer.sum(1, keepdim=True)
        if answer.min() >= 0 and totals.min() > 0 and totals.max() < torch.inf:
            return (answer / totals).float(), True
    are_moves = answer.shape == shape[:1] and not answer.is_floating_point()
    if are_moves and answer.min() >= 0 and answer.max() < shape[1]:
        return F.one_hot(answer.long(), shape[1]).float(), False
    found = "NaN" if answer.isnan().any() else f"others, of the shape {tuple(answer.shape)}"
    raise InputError(
        f"a player must return {shape[0]} moves from 0 to {shape[1] - 1}, or probabilities of "
        f"the shape {tuple(shape)}, but {name_of(player)} returned {found}"
    )


def ask_each(players: Mapping[int, Player], who: Tensor, turn: Turn) -> tuple[Tensor, Tensor]:
    """`ask` each player about the games where `who` holds its key. Other rows are left at 0."""
    if players and all(isinstance(player, HasTable) for player in players.values()):
        return _look_up(players, who, turn)
    probabilities = turn.obs.new_zeros(turn.action_mask.shape)
    told = torch.zeros_like(who, dtype=torch.bool)
    keys, counts = who.unique(return_counts=True)
    groups = who.argsort(stable=True).split(counts.tolist())
    for key, rows in zip(keys.tolist(), groups, strict=True):
        if key in players:
            probabilities[rows], told[rows] = ask(players[key], turn.select(rows))
    return probabilities, told


def _look_up(players: Mapping[int, Any], who: Tensor, turn: Turn) -> tuple[Tensor, Tensor]:
    """`ask_each` in one step, however many players there are."""
    tables = torch.stack([player.table for player in players.values()])
    told, owners = (who[:, None] == who.new_tensor(list(players))).max(1)
    rows = next(iter(players.values())).views.rows_of(turn.obs, turn.action_mask)
    return tables[owners, rows] * told[:, None], told
