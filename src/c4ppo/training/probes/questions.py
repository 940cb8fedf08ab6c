"""What a probe asks each kind of part. A stored probe holds the answers, so these can't change."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.lineup import Lineup
from c4ppo.agents.players.mixture import ask_as_new_games
from c4ppo.agents.players.simple import RandomPlayer
from c4ppo.collect.data import RolloutData
from c4ppo.envs.make import make_env
from c4ppo.envs.turn import Turn
from c4ppo.league.admission import Candidate
from c4ppo.league.matchmaking import Standings
from c4ppo.learning.objectives.own import OwnFunction, OwnObjective
from c4ppo.learning.public import rollout
from c4ppo.ppo.batch import columns_of, prepare_batch
from c4ppo.ppo.objective import Objective
from c4ppo.ppo.settings import PpoSettings
from c4ppo.support.answers import Answers
from c4ppo.support.seeding import seeded
from c4ppo.training.own_state.part_state import Surroundings

_BOARDS, _STEPS, _POSITIONS = 16, 32, 64
_FIXED_SETTINGS = PpoSettings(gamma=1, gae_lambda=0.7)
_SNAPSHOTS, _CANDIDATES = 6, 32


def trial_rollout(agent: Agent) -> RolloutData:
    """A small rollout. Its values are made up, since those of a new network are all near 0."""
    env = make_env(agent.game, _BOARDS, seed=0, device=agent.device)
    data = rollout(env, agent, Lineup([None, RandomPlayer()]), num_steps=_STEPS, with_moves=True)
    return replace(data, values=_wave(data.values))


def ask_bonus(bonus: Any, _around: Surroundings, data: RolloutData) -> Answers:
    with torch.no_grad():
        return [torch.as_tensor(bonus(data))]


@torch.enable_grad()
def ask_loss(loss: Any, around: Surroundings, data: RolloutData) -> Answers:
    """The loss, and its gradients with respect to the policy and the value."""
    agent, rows = around.agent, data.trainable.nonzero()[:, 0]
    objective: OwnObjective | OwnFunction
    if isinstance(loss, Objective):
        objective = OwnObjective(loss, "objective", around.archive)
        batch = prepare_batch(agent, data, [objective], _FIXED_SETTINGS)
        minibatch = columns_of(0, batch.take(rows := batch.rows))
    else:
        objective, minibatch = OwnFunction(loss, agent, data), {"rows": rows}
    logits = (data.logits + _wave(data.logits))[rows].requires_grad_()
    values = (0.8 * data.values[rows] + 0.1).requires_grad_()
    prediction = agent(data.features[rows], data.action_masks[rows])
    prediction = prediction._replace(
        log_probs=logits.log_softmax(1), values=values / agent.payoff_scale
    )
    # Adding 0 times each input gives a gradient even to a loss that ignores it.
    nothing = 0 * (logits.sum() + values.sum())
    total = sum(dict(objective.loss(minibatch, prediction)).values(), nothing)
    return [total, *torch.autograd.grad(total, [logits, values])]


def ask_player(player: Any, around: Surroundings, data: RolloutData) -> Answers:
    assert data.moves is not None
    rows = torch.linspace(0, len(data) - 1, _POSITIONS).long()
    turn = Turn(around.agent.game, data.obs, data.action_masks, data.moves.long(), seeded(0))
    return [ask_as_new_games(player, turn.select(rows))]


def ask_matchmaking(rule: Any, _around: Surroundings, _data: RolloutData) -> Answers:
    """Each snapshot's share of the games, in an archive of each size."""
    generator, answers = seeded(0), []
    for count in range(1, _SNAPSHOTS + 1):
        draws = torch.rand(count + 1, count, generator=generator)
        scores = 0.5 + (draws[1:] - draws[1:].T) / 2
        names = [f"step-{index}" for index in range(count)]
        weights = torch.as_tensor(rule(Standings(names, draws[0], scores))).float()
        answers.append(weights / weights.sum())
    return answers


def ask_admission(rule: Any, around: Surroundings, _data: RolloutData) -> Answers:
    """Its verdicts on candidates whose numbers are spread evenly over their ranges."""
    generator, verdicts = seeded(0), []
    spread = [torch.randperm(_CANDIDATES, generator=generator) / _CANDIDATES for _ in range(4)]
    for rating, score, against_newest, novelty in torch.stack(spread, 1).tolist():
        profile = {"random": 2 * score - 1, "step-0": 2 * against_newest - 1}
        # No real candidate is called step-0, so a rule that saves its candidates loses none.
        candidate = Candidate(
            "step-0", 1000 + 2000 * rating, score, against_newest, profile, novelty, around.agent
        )
        verdicts.append(bool(rule(candidate)))
    return [torch.tensor(verdicts)]


def _wave(like: Tensor) -> Tensor:
    """Varied numbers in -1..1, in this tensor's shape."""
    return torch.arange(like.numel(), device=like.device).sin().view_as(like)
