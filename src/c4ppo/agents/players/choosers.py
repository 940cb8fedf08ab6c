"""Any deterministic player, as the walk asks it: about millions of positions, on all the cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.grammar import agent_of, is_built_in, label_of
from c4ppo.agents.players.mixture import Mixture
from c4ppo.agents.players.player import Player, ask
from c4ppo.agents.players.reference import MctsPlayer
from c4ppo.agents.players.search import SearchPlayer, own_evaluator
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.agents.proof import Proof
from c4ppo.agents.stored import what_else_decides
from c4ppo.agents.tables.columns import TablesEvaluator
from c4ppo.collect import distribution
from c4ppo.envs.illegal_moves import is_legal
from c4ppo.envs.make import make_env
from c4ppo.envs.turn import Turn
from c4ppo.games.game import Game
from c4ppo.games.lookahead.walk import Chooser, Walk
from c4ppo.games.positions import Positions
from c4ppo.support.errors import InputError
from c4ppo.support.kernels import can_compile
from c4ppo.support.progress import Progress
from c4ppo.support.seeding import seeded

T = TypeVar("T")
_POSITIONS_AT_ONCE = 2048


class _WatchedTurn(Turn):
    """A turn that notes whether the player has looked at the order of the moves."""

    were_moves_read = False

    def __getattribute__(self, name: str) -> Any:
        if name in ("moves", "positions"):
            self.were_moves_read = True
        return super().__getattribute__(name)


class Answers(NamedTuple):
    logits: np.ndarray
    """Masked, but not normalized."""
    top_moves: np.ndarray
    values: np.ndarray


class NetworkOnWalk:
    """A network without its stored moves, on the quickest path that the game and it allow."""

    def __init__(self, agent: Agent, game: Game) -> None:
        self._agent = agent
        # It gives a position the same bits in any batch.
        self._evaluator = own_evaluator(agent) if can_compile() else None
        if isinstance(self._evaluator, TablesEvaluator):
            self._evaluator = self._evaluator.skipping_won_boards

    def answers(self, positions: Positions) -> Answers:
        agent, legal = self._agent, positions.legal()
        if self._evaluator and positions.simulator.has_bitboards:
            logits, values = self._evaluator(torch.stack(positions.state, 1).numpy())
            logits = distribution.masked(torch.from_numpy(logits), legal).numpy()
            return Answers(logits, logits.argmax(1), values)
        features = agent.compute_features(positions.observe().to(agent.device))
        prediction = agent.infer(features, legal)
        moves = agent.top_moves_of(prediction, features, legal)
        masked = distribution.masked(prediction.raw_logits.cpu(), legal)
        return Answers(masked.numpy(), moves.cpu().numpy(), prediction.values.cpu().numpy())


def chooser_of(
    player: Player, game: Game, threads: int = 1, progress: Progress | None = None
) -> Chooser:
    refuse_if_random(player)
    agent, choose = agent_of(player), partial(_by_asking, player, game)
    if agent and player == NetworkPlayer(agent):
        choose = partial(_by_network, NetworkOnWalk(agent, game), agent.proof)
    if game.own_rules or not is_built_in(player):  # a user's code may not expect several threads
        threads = 1

    def choose_all(walk: Walk) -> tuple[np.ndarray, np.ndarray]:
        keys, kind = walk.frontier, np.min_scalar_type(-game.num_actions)
        moves, values = np.empty(len(keys), kind), np.empty(len(keys), np.float32)
        with agent.in_eval_mode() if agent else nullcontext():
            for part, answers in enumerate(
                in_parts(partial(choose, walk), keys, threads, progress)
            ):
                rows = slice(part * _POSITIONS_AT_ONCE, (part + 1) * _POSITIONS_AT_ONCE)
                moves[rows], values[rows] = answers
        return moves, values

    return choose_all


def in_parts(
    answer: Callable[[np.ndarray], T], keys: np.ndarray, threads: int, progress: Progress | None
) -> Iterator[T]:
    """The answers for one batch of the keys after another, worked out on several threads."""
    parts = [keys[at : at + _POSITIONS_AT_ONCE] for at in range(0, len(keys), _POSITIONS_AT_ONCE)]
    own_threads = torch.get_num_threads()
    with ThreadPoolExecutor(threads, "c4ppo-walk", torch.set_num_threads, (1,)) as pool:
        try:
            for part, answers in zip(parts, pool.map(answer, parts), strict=True):
                yield answers
                if progress:
                    progress(len(part))
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(own_threads)  # some builds have one count for all threads


def answers_by_position(player: Player) -> bool:
    """Whether the position alone is known to decide a deterministic player's move.

    A user's function or bot may go by the order of the moves, or by a memory of its own. A network
    is given only the position, but a user's may draw random numbers or look across its batch.
    """
    if not is_built_in(player):
        return False
    agent = agent_of(player)
    return not (agent and what_else_decides(agent))


def is_certain(player: Player, game: Game) -> bool:
    """Whether it has one move for a position, judging by its kind or the form of its answer."""
    if isinstance(player, NetworkPlayer):
        return not player.sample
    if isinstance(player, Mixture):
        return False
    if is_built_in(player):
        return isinstance(player, SearchPlayer) and not player.seconds
    _, tells_probabilities = ask(player, make_env(game, seed=0).turn())
    return not tells_probabilities


def refuse_if_random(player: Player) -> None:
    if isinstance(player, MctsPlayer | Mixture) or (
        isinstance(player, SearchPlayer) and player.seconds
    ):
        raise _not_deterministic(player)


def _not_deterministic(player: Player) -> InputError:
    return InputError(
        "this needs a player that always answers a position with the same move, "
        f"and {label_of(player)} does not: use --method train"
    )


def certain_moves(player: Player, turn: Turn) -> Tensor:
    """A deterministic player's moves. Anything else is refused."""
    certainty, moves = ask(player, turn)[0].max(1)
    if (certainty == 0).any():
        raise InputError(f"{player} has forfeited")
    if (certainty < 1).any():
        raise _not_deterministic(player)
    if len(faults := (~is_legal(moves, turn.action_mask)).nonzero()):
        position = turn.game.write_moves(turn.moves[faults[0, 0]].tolist())
        raise InputError(f"{label_of(player)} chose an illegal move after {position}")
    return moves


def _by_network(
    network: NetworkOnWalk, proof: Proof | None, walk: Walk, keys: np.ndarray
) -> tuple[Any, Any]:
    positions = walk.graph.positions(keys)
    _, moves, values = network.answers(positions)
    if proof and proof.stored_moves:
        top_moves = torch.from_numpy(moves)
        return proof.overrule(top_moves, positions.observe(), positions.legal()), values
    return moves, values


def _by_asking(player: Player, game: Game, walk: Walk, keys: np.ndarray) -> tuple[Any, Any]:
    plain = Turn.after(game, walk.games_to(keys), seeded(0))
    turn = _WatchedTurn(**vars(plain))
    moves = certain_moves(player, turn)
    if turn.were_moves_read and not is_built_in(player):
        walk.is_whole = False  # it was asked about one order of the moves, of many
    # A function that returns only its moves may still draw them.
    if not is_built_in(player) and not moves[:64].equal(certain_moves(player, plain)[:64]):
        raise _not_deterministic(player)
    return moves, 0
