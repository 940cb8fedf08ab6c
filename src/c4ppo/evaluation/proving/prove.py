"""`prove`: store the moves that a network needs, so that it is sure of the game's own result."""

import logging
import time
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import cast

import numpy as np
import torch

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.choosers import answers_by_position
from c4ppo.agents.players.grammar import PlayerLike, agent_of, as_player, label_of
from c4ppo.agents.players.mixture import refuse_mixture
from c4ppo.agents.players.player import Player
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.agents.proof import Proof, weights_checksum
from c4ppo.envs.make import GameLike
from c4ppo.evaluation.exploitability import result_of
from c4ppo.evaluation.opinions import game_to_play
from c4ppo.evaluation.proving.strategy import LookAlikesError, StoringNetwork
from c4ppo.evaluation.proving.unfinished import Work, restore_work, save_work
from c4ppo.evaluation.solving import first_seats_outcome, new_graph
from c4ppo.games.game import SEATS, Game, check_seat
from c4ppo.games.lookahead.prover import Prover
from c4ppo.games.lookahead.walk import Walk
from c4ppo.support.errors import InputError, TooLittleMemoryError
from c4ppo.support.files import user_path
from c4ppo.support.memory import free_bytes
from c4ppo.support.progress import progress_of
from c4ppo.support.storage import StateDict

_BYTES_FOR_A_POSITION, _SECONDS_BETWEEN_SAVES = 30, 600


def prove(
    player: PlayerLike,
    *,
    seat: str | None = None,
    env_id: "GameLike | None" = None,
    unfinished: str | PathLike[str] | None = None,
) -> Agent:
    """A copy of a network, with the stored moves that secure the game's value, as `c4ppo prove`.

    It wins every game from a seat that can force a win, and loses none from one that can force a
    draw. Its `proof` has the count of `stored_moves`, and each walk's result in `seats`.

    Args:
        player: An agent, or the name of one.
        seat: `first` or `second`, besides any that it was proven for. By default, each that need
            not lose.
        env_id: By default the network's game. A game of your own must be given again.
        unfinished: A file that keeps the work if it is stopped, and from which it then goes on.
    """
    proven, game = agent_to_prove(as_player(player), env_id)
    proven.proof = find_proof(proven, game, seat, user_path(unfinished) if unfinished else None)
    return proven


def agent_to_prove(player: Player, env_id: "GameLike | None") -> tuple[Agent, Game]:
    """A copy of the player's agent, which is for that game, and the game with its rules."""
    refuse_mixture(player, "a proof")
    if not (agent := agent_of(player)) or player != NetworkPlayer(agent):
        raise InputError(
            f"only a network's top moves can be proven, such as a run folder's, not "
            f"{label_of(player)!r}"
        )
    game, copy = game_to_play(player, env_id), agent.frozen()
    if game != agent.game:
        copy.game, copy.proof = game, None
    return copy, game


def find_proof(
    agent: Agent,
    game: Game,
    seat: str | None = None,
    unfinished: Path | None = None,
    check_in: Callable[[], None] = lambda: None,
    save: Callable[[Proof], None] = lambda proof: None,
) -> Proof:
    """The agent's proof, from the work in `unfinished` if that file exists.

    `check_in` is called often, and may stop the work by raising an exception. `save` gets the proof
    before `unfinished` is deleted, so that a failed write does not lose both.
    """
    agent, targets = agent.frozen(), _targets(agent, game, seat)
    subject = {"weights": weights_checksum(agent.network), "game": game.name, "seats": targets}
    work: Work = {}
    saved_at = time.monotonic()

    def report(done: int) -> None:
        nonlocal saved_at
        show(done)
        check_in()
        if unfinished and time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
            save_work(unfinished, subject, work)
            saved_at = time.monotonic()

    for name, target in targets.items():
        graph = new_graph(game, SEATS.index(name))
        strategy = StoringNetwork(agent, game, graph, target, report)
        work[name] = Prover(graph, strategy, target), strategy
    if goes_on := bool(unfinished and unfinished.exists()):
        restore_work(cast(Path, unfinished), subject, work)
    try:
        for name, (prover, _) in work.items():
            with progress_of(0, "positions", f"moving {name}") as show:
                prover.run()
        proof = _proof_from(work, agent, game)
    except LookAlikesError as error:
        if not goes_on:
            raise
        raise InputError(f"{error}. If the rules have changed, delete {unfinished}") from None
    except (KeyboardInterrupt, TooLittleMemoryError):
        if unfinished:
            save_work(unfinished, subject, work)
            logging.getLogger("c4ppo").info(f"The work so far is in {unfinished}.")
        raise
    save(proof)
    if unfinished:
        unfinished.unlink(missing_ok=True)
    return proof


def _targets(agent: Agent, game: Game, seat: str | None) -> dict[str, int]:
    """The outcome that each seat is to secure. What can't be proven is refused here, at once."""
    if seat is not None:
        check_seat(seat)
    game.require_provable()
    if not answers_by_position(NetworkPlayer(agent)):
        raise InputError(f"{agent.title} does not always answer a position alike: nothing to prove")
    needed = _BYTES_FOR_A_POSITION * new_graph(game, 0).expected_positions
    if needed > (free := free_bytes()):
        raise InputError(
            f"a proof of {game.name} needs about {needed / 2**30:,.1f} GB of memory, and "
            f"{free / 2**30:.1f} GB are free"
        )
    if (outcome := first_seats_outcome(game)) is None:
        raise InputError(f"{game.name} is too large for a proof: the solver can't tell who wins")
    values = dict(zip(SEATS, (outcome, -outcome), strict=True))
    if seat and values[seat] < 0:
        raise InputError(f"moving {seat} loses {game.name} against perfect play: nothing to prove")
    # The seats of an earlier proof are proven anew, since the rules may have changed since.
    wanted = {seat, *(agent.proof.seats if agent.proof else ())} if seat else SEATS
    return {name: value for name, value in values.items() if value >= 0 and name in wanted}


def _proof_from(work: Work, agent: Agent, game: Game) -> Proof:
    seats: StateDict = {}
    tables = [(torch.zeros(0, game.observation_size), torch.zeros(0, dtype=torch.int))]
    for name, (prover, _) in work.items():
        keys, moves = prover.stored_and_reached()
        if len(keys):
            tables.append((prover.graph.positions(keys).observe(), torch.from_numpy(moves).int()))
        seats[name] = dict(result_of(_walk_of_top_moves(prover, game), by_position=True))
    obs, stored = map(torch.cat, zip(*tables, strict=True))
    _, firsts = np.unique(obs.numpy(), return_index=True, axis=0)
    return Proof.of(agent.network, obs[firsts], stored[firsts], seats)


def _walk_of_top_moves(prover: Prover, game: Game) -> Walk:
    """The walk that `exploitability` would make, from the answers that the prover has."""

    def choose(walk: Walk) -> tuple[np.ndarray, np.ndarray]:
        return prover.top_moves(len(walk.levels), walk.frontier), np.zeros(0)

    return Walk(game, prover.graph).run(choose)
