"""Whether a game is one that an agent's proof covers. A search must not leave such a game."""

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.agents.proof import NEAR_TIE, Proof
from c4ppo.collect import distribution
from c4ppo.envs.simulators import simulator_of
from c4ppo.envs.turn import Turn
from c4ppo.games.game import NO_MOVE, SEATS
from c4ppo.games.positions import Positions, without_padding


def proofs_moves(agent: Agent, turn: Turn) -> Tensor:
    """The proof's move in each game that has kept to the proof so far, and else `NO_MOVE`."""
    moves = torch.full((len(turn),), NO_MOVE)
    if (proof := agent.proof) is None or turn.game != agent.game:
        return moves
    seats = turn.obs[:, -1].long().cpu()
    is_within = torch.tensor([seat in proof.seats for seat in SEATS])[seats]
    rows = is_within.nonzero()[:, 0]
    if len(rows):
        rows = rows[_have_kept_to(proof, agent, turn.select(rows.to(turn.obs.device)), seats[rows])]
    if len(rows):
        moves[rows] = NetworkPlayer(agent)(turn.select(rows.to(turn.obs.device))).argmax(1).cpu()
    return moves


def _have_kept_to(proof: Proof, agent: Agent, turn: Turn, seats: Tensor) -> Tensor:
    """Replay the games, and check each of these seats' moves."""
    positions = Positions.start(simulator_of(turn.game), len(turn))
    own_moves = []
    for made in without_padding(turn.moves.long().cpu()).T:
        rows = ((made != NO_MOVE) & (positions.seat == seats)).nonzero()[:, 0]
        own_moves.append((rows, positions.observe()[rows], positions.legal()[rows], made[rows]))
        positions = positions.after(made)
    have_kept = torch.ones(len(turn), dtype=torch.bool)
    if not any(len(rows) for rows, *_ in own_moves):
        return have_kept
    rows, obs, legal, made = map(torch.cat, zip(*own_moves, strict=True))
    log_probs = agent.infer(agent.compute_features(obs.to(agent.device)), legal).log_probs.cpu()
    # Half of what the proof covers, so that rounding can't take a move out of that.
    is_top = distribution.pick(log_probs, made) >= log_probs.amax(1) - NEAR_TIE / 2
    stored = proof.moves_in(obs)
    is_proofs_move = is_top.where(stored == NO_MOVE, stored == made)
    return have_kept.index_fill(0, rows[~is_proofs_move], False)
