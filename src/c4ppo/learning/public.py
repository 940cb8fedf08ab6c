"""`rollout` and `update_model`: the core's two steps, for agents, names and any environment."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent, require_agent
from c4ppo.agents.players.grammar import PlayerLike, as_player
from c4ppo.agents.players.lineup import Lineup
from c4ppo.collect.data import RolloutData
from c4ppo.collect.rollout import collect
from c4ppo.envs.env import Env
from c4ppo.envs.make import as_env
from c4ppo.learning.checks import check_can_learn
from c4ppo.learning.learner import Learner
from c4ppo.learning.objectives.novelty import Novelty
from c4ppo.learning.objectives.own import ExtraLoss, own_objective, own_objectives
from c4ppo.learning.objectives.tactics import Tactics
from c4ppo.learning.objectives.teacher import Teacher
from c4ppo.learning.objectives.values import Values
from c4ppo.learning.settings import LossSettings
from c4ppo.ppo.clipped import Ppo
from c4ppo.ppo.objective import Objective
from c4ppo.ppo.stats import UpdateStats
from c4ppo.ppo.update import update
from c4ppo.support.devices import require_same_device
from c4ppo.support.ranks import ALONE, Ranks
from c4ppo.support.settings import whole

if TYPE_CHECKING:
    from pettingzoo import AECEnv


def rollout(
    env: "Env | AECEnv",
    agent: Agent,
    opponent: PlayerLike | Lineup | None = None,
    *,
    num_steps: int | None = None,
    with_moves: bool = False,
) -> RolloutData:
    """Play games to learn from.

    Args:
        env: A batch of games or one AEC environment.
        agent: The learner. It samples its moves, and changes seats from game to game.
        opponent: A player or a `Lineup`. By default the learner has both seats.
        num_steps: How many moves to make on each board, going on where the last call stopped.
            By default the boards are reset, and each plays one whole game.
        with_moves: Also record, as `moves`, how each row's position came about.
    """
    env = as_env(env)
    require_agent(agent).check_plays(env.game)
    require_same_device(("the agent", agent.device), ("its games", env.device))
    lineup = opponent if isinstance(opponent, Lineup) else Lineup([opponent])
    steps = None if num_steps is None else whole("num_steps", num_steps, 1)
    return collect(env, agent, lineup, steps, with_moves=with_moves)


def update_model(
    agent: Agent,
    optimizer: torch.optim.Optimizer,
    data: RolloutData | Sequence[RolloutData],
    *,
    objective: Objective | Literal["values"] | None = None,
    references: Sequence[Agent] = (),
    extra_loss: ExtraLoss | Sequence[ExtraLoss | None] | None = None,
    teacher: PlayerLike | None = None,
    generator: torch.Generator | None = None,
    ranks: Ranks = ALONE,
    **settings: Any,
) -> UpdateStats:
    """Train on the learner's moves, with `data.rewards` as they are now.

    Args:
        agent: The learner that collected `data`.
        optimizer: Any optimizer over its parameters.
        data: What `rollout` returned, or a list of such. It is not changed.
        objective: A rule for learning in the place of PPO's: your own, or `"values"`.
        references: The agents that `novelty_coef` rewards differing from.
        extra_loss: A function or an `Objective`, whose terms are added; or a list of such.
        teacher: A player to learn from as well.
        generator: Shuffles the rows. By default, torch's global one.
        ranks: The processes to average gradients with. `train` sets it, under `torchrun`.
        **settings: Named like the flags, such as `gamma` or `clip_coef`.
    """
    chosen, data = LossSettings(**settings), RolloutData.combine(data)
    check_can_learn(agent, optimizer, data, chosen, references)
    if agent.game.own_rules:
        _cover_payoffs(agent, data, ranks)

    added: list[Objective] = []
    urgency: Tensor | float = 0.0
    if chosen.novelty_coef:
        added.append(Novelty(chosen.novelty_coef, references))
    if chosen.tactics_coef:
        added.append(tactics := Tactics(chosen.tactics_coef, agent.game, data))
        urgency = tactics.chance_of_a_blunder(data)
    if teacher is not None and chosen.teacher_coef:
        added.append(
            Teacher(as_player(teacher), chosen.teacher_coef, chosen.teacher_share, generator)
        )
    added += own_objectives(extra_loss, agent, optimizer, data)
    main: Objective = Ppo(chosen, urgency)
    if objective is not None:
        main = Values() if objective == "values" else own_objective(objective, agent, optimizer)

    is_compiled = isinstance(agent, Learner) and agent.is_compiled
    stats, minibatches = update(
        agent,
        optimizer,
        data,
        [main, *added],
        chosen,
        generator=generator,
        ranks=ranks,
        equal_sizes=is_compiled,
        cuda_graph=agent.cuda_graph if isinstance(agent, Learner) else None,
    )
    _update_running_statistics(agent, data, minibatches)
    return stats


def _cover_payoffs(agent: Agent, data: RolloutData, ranks: Ranks) -> None:
    """Raise the agent's payoff scale to the largest so far, which trial games may have missed."""
    largest = max(ranks.gather(float((data.totals * data.dones).abs().max())))
    if largest > agent.payoff_scale * (1 + 1e-4):  # by more than rounding
        agent.payoff_scale, game = largest, agent.game
        declaration = 'metadata["max_payoff"]' if game.is_pettingzoo else "max_payoff"
        logging.getLogger("c4ppo").info(
            f"A game of {game.name} paid {largest:g}, so values now reach that far. To start with "
            f"the right size, set {declaration}."
        )


@torch.no_grad()
def _update_running_statistics(agent: Agent, data: RolloutData, minibatches: list[Tensor]) -> None:
    """Let layers such as BatchNorm, in a user's network, update their running statistics.

    The gradient steps ran in eval mode, so this shows the network the minibatches once more.
    """
    if agent.network_source and list(agent.network.buffers()):
        features = data.features_for(agent)
        for rows in minibatches:
            agent(features[rows], data.action_masks[rows])
