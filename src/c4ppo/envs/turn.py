"""`Turn`: the positions that a player is asked about."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from c4ppo.envs.simulators import simulator_of
from c4ppo.games.batched import CHANCE
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.games.positions import Positions, without_padding
from c4ppo.support.deferred import deferring, is_deferred
from c4ppo.support.errors import InputError

_MANY_MOVES = 1000


@deferring("obs")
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
    def at(
        cls, game: Game, positions: Positions, moves: Tensor, generator: torch.Generator
    ) -> "Turn":
        # A state of tensors never changes, so it can still be observed later.
        can_wait = positions.simulator.is_vectorized and not torch.compiler.is_compiling()
        can_wait = can_wait and not game.has_hidden_information
        obs: Any = positions.observe if can_wait else positions.observe()
        legal = positions.legal()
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
        return len(self.action_mask)

    def select(self, rows: Tensor) -> "Turn":
        features = {key: table.index_select(0, rows) for key, table in self._features.items()}
        lengths = None if self.positions is None else self.positions.length
        mask = self.action_mask.index_select(0, rows)
        moves = moves_in(self.game, self.moves, rows, lengths)
        positions = None if self.positions is None else self.positions.select(rows)
        can_wait = positions is not None and is_deferred(self, "obs")
        obs: Any = (
            positions.observe
            if positions is not None and can_wait
            else self.obs.index_select(0, rows)
        )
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

    def features(self, agent: Any) -> Tensor:
        """The agent's features of these games. Agents with the same `features` share them."""
        if agent.features not in self._features:
            self._features[agent.features] = self._new_features(agent)
        return self._features[agent.features]

    def _new_features(self, agent: Any) -> Tensor:
        if self.positions is not None and (found := agent.features_of(self.positions)) is not None:
            return found
        # A match is refereed on the CPU, where one kernel does what takes a GPU a thousand.
        return agent.compute_features(
            self.obs.to(agent.device) if agent.network_source else self.obs
        )


def moves_in(game: Game, moves: Tensor, rows: Tensor, lengths: Tensor | None) -> Tensor:
    if game.has_hidden_information:
        return _blank(len(rows), moves.shape[1], like=moves)
    if moves.shape[1] > _MANY_MOVES and lengths is not None:
        moves = moves[:, : int(lengths.max()) + 1]
    return moves.index_select(0, rows)


def _blank(*shape: int, like: Tensor) -> Tensor:
    """Moves that are all hidden. They take no memory, though a game may allow thousands."""
    return like.new_full((), NO_MOVE).expand(shape)
