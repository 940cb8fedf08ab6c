"""The player that searches: with the game's own search if it has one, or else the general one."""

from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.built_in import BuiltInNetwork, is_exactly_built_in
from c4ppo.agents.players.within_proof import proofs_moves
from c4ppo.envs.turn import Turn
from c4ppo.games.answers import SearchResult
from c4ppo.games.game import NO_MOVE
from c4ppo.games.lookahead import tree_search
from c4ppo.games.positions import Positions
from c4ppo.support.kernels import can_compile

MAX_SIMULATIONS, MAX_SECONDS = 100_000_000, 3600


def own_evaluator(agent: Agent) -> Any:
    """`BuiltInNetwork.evaluator`, if there is one that computes the same as this agent does."""
    network = agent.network
    is_plain = isinstance(network, BuiltInNetwork) and is_exactly_built_in(agent)
    return network.evaluator() if is_plain else None  # type: ignore[operator]


@dataclass(frozen=True)
class SearchPlayer:
    """Searches for a count of simulations, which is repeatable, or else for some seconds.

    In a game that the agent's proof covers, it plays the proof's move: any other would void it.
    """

    agent: Agent
    simulations: int | None
    seconds: float | None = None
    _idle: list[tuple[Tensor, Any]] = field(default_factory=list, compare=False, repr=False)
    """A game's own timed searcher between its moves, with the weights that grew its tree."""

    def __call__(self, turn: Turn) -> Tensor:
        self.agent.check_plays(turn.game)
        moves = proofs_moves(self.agent, turn).to(turn.moves.device)
        if len(rows := (moves == NO_MOVE).nonzero()[:, 0]):
            results = self._search(turn if len(rows) == len(turn) else turn.select(rows))
            moves[rows] = moves.new_tensor([result.move for result in results])
        return F.one_hot(moves, turn.game.num_actions).float()

    def search(self, turn: Turn) -> list[SearchResult]:
        """All that the search finds. Its `move` is the one that this player makes."""
        self.agent.check_plays(turn.game)
        results = self._search(turn)
        for row, move in enumerate(proofs_moves(self.agent, turn).tolist()):
            if move not in (NO_MOVE, results[row].move):
                results[row] = results[row]._replace(move=move, line=[move])
        return results

    def _search(self, turn: Turn) -> list[SearchResult]:
        # A game's own search may rely on its symmetry, so the network must be for the same rules.
        if turn.game.extras.searcher and self.agent.game.extras.searcher:
            return self._by_games_own_search(turn, turn.game.extras.searcher)
        positions = turn.to_look_ahead("search", weighs_chance=True)
        judge = tree_search.by_network(self._ask_network)
        return tree_search.search(positions, judge, self.simulations, self.seconds)

    def _ask_network(self, positions: Positions) -> tuple[Tensor, Tensor]:
        features = self.agent.compute_features(positions.observe().to(self.agent.device))
        return self.agent.infer(features, positions.legal())[:2]

    def _by_games_own_search(self, turn: Turn, new_searcher: Any) -> list[SearchResult]:
        in_kernels = own_evaluator(self.agent) if can_compile() else None
        if self.simulations:
            return new_searcher(self.simulations, None)(turn.moves, self._ask_network, in_kernels)
        weights = [weight.detach().flatten().cpu() for weight in self.agent.parameters()]
        now = torch.cat([torch.tensor([is_exactly_built_in(self.agent)]), *weights])
        before, searcher = self._idle.pop() if self._idle else (now, None)
        if searcher is None or not before.equal(now):
            searcher = new_searcher(None, self.seconds)
        results = searcher(turn.moves, self._ask_network, in_kernels)
        self._idle[:] = [(now, searcher)]
        return results

    def __str__(self) -> str:
        return f"search:{self.simulations or f'{self.seconds:g}s'}:network"
