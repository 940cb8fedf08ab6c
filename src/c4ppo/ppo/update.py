"""`update_model`: clipped PPO on one rollout."""

import copy
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from c4ppo.agents import distribution
from c4ppo.agents.agent import Agent, Prediction, require_agent
from c4ppo.agents.players.grammar import PlayerLike, as_player
from c4ppo.agents.players.player import Player
from c4ppo.collect.data import RolloutData
from c4ppo.games.game import Game
from c4ppo.ppo import losses
from c4ppo.ppo.extra_loss import ExtraLoss, extra_terms
from c4ppo.ppo.gae import compute_gae
from c4ppo.ppo.learner import central_critic_of, cuda_graph_of, is_compiled
from c4ppo.ppo.network_checks import check_suits_ppo
from c4ppo.ppo.optimizer import MuonAdam
from c4ppo.ppo.settings import PpoSettings
from c4ppo.ppo.teaching import default_share, lessons, teacher_loss
from c4ppo.support.errors import InputError
from c4ppo.support.ranks import ALONE, Ranks
from c4ppo.support.seeding import seeded

Terms = dict[str, Tensor]


@dataclass(frozen=True)
class UpdateStats:
    """Means over the steps that an update took, and counts of what went wrong."""

    loss: float = 0.0
    entropy: float = 0.0
    policy_loss: float = 0.0
    value_loss: float = 0.0
    explained_variance: float = 0.0
    approx_kl: float = 0.0
    old_approx_kl: float = 0.0
    clipfrac: float = 0.0
    reference_divergence: float = 0.0
    steps: int = 0
    skipped_steps: int = 0
    """Steps that were not taken, because their loss or gradient was not finite."""
    repaired_logits: int = 0
    rolled_back: int = 0
    """1 if `kle_rollback` undid the update."""
    tactics_loss: float = 0.0
    terms: dict[str, float] = field(default_factory=dict)
    """Those of `extra_loss`, by their names, and `teacher_loss`."""


@torch.enable_grad()
def update_model(
    agent: Agent,
    optimizer: torch.optim.Optimizer,
    data: RolloutData | Sequence[RolloutData],
    *,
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
        references: The agents that `novelty_coef` rewards differing from.
        extra_loss: Your own terms, which are added to each minibatch's loss; or a list of such.
        teacher: A player to learn from as well.
        generator: Shuffles the rows. By default, torch's global one.
        ranks: The processes to average gradients with. `train` sets it, under `torchrun`.
        **settings: Named like the flags, such as `gamma` or `clip_coef`.
    """
    ppo, data = PpoSettings(**settings), _as_one(data)
    _check_can_learn(agent, optimizer)
    if ppo.tactics_coef and not agent.game.extras.sensible_moves:
        raise InputError(
            f"tactics_coef is for the ordinary rules of Connect Four, not {agent.game.name}"
        )
    if ppo.novelty_coef and not references:
        raise InputError("novelty_coef needs references: the agents to differ from")
    rows = data.trainable.nonzero()[:, 0]
    kept = math.ceil(ppo.train_share * len(rows))
    fewest_rows = min(ranks.gather(kept))  # all ranks must take as many steps
    if not fewest_rows:
        return UpdateStats()
    _cover_payoffs(agent, data, ranks)
    table = _prepare(agent, data, ppo, references)
    explained = losses.explained_variance(table["values"][rows], table["targets"][rows])
    if ppo.train_share < 1:
        rows = rows[_surprise(table, data)[rows].topk(kept, sorted=False).indices]
    if teacher is not None and ppo.teacher_coef:
        table |= _lessons(as_player(teacher), agent.game, data, rows, ppo, generator)
    count = min(ppo.num_minibatches, fewest_rows)
    minibatches = _minibatches(rows, count, ppo.update_epochs, generator)
    if is_compiled(agent):  # a graph has one size
        minibatches = [minibatch[: len(rows) // count] for minibatch in minibatches]
    extra_losses: Any = extra_loss if isinstance(extra_loss, list | tuple) else [extra_loss]

    extra_losses = list(filter(None, extra_losses))
    limit, steps = ppo.target_kl, []
    undo = _undoer(agent, optimizer) if ppo.kle_rollback and limit else None
    # A compiled graph would make a constant of a number that follows a schedule.
    ent_coef = torch.tensor(ppo.ent_coef, device=agent.device)
    plain_settings = SimpleNamespace(**dict(ppo) | {"ent_coef": None})

    def gradient_step(batch: Terms) -> Terms:
        terms, prediction = agent.region(_ppo_terms)(agent, batch, plain_settings)
        for loss in extra_losses:
            terms = _with_terms(terms, extra_terms(loss, agent, data, batch["rows"], prediction))
        return _descend(agent, optimizer, terms, ppo.max_grad_norm, ranks)

    graph = cuda_graph_of(agent)
    if graph and isinstance(optimizer, MuonAdam) and not (extra_losses or undo or ranks.count > 1):
        gradient_step = partial(graph.run, gradient_step, key=(optimizer, repr(plain_settings)))

    # Dropout and batch statistics would make this another policy than the one that has played.
    with agent.in_eval_mode():
        for minibatch in minibatches:
            batch = {name: column.index_select(0, minibatch) for name, column in table.items()}
            steps.append(step := gradient_step(batch | {"rows": minibatch, "ent_coef": ent_coef}))
            if stopped := limit and step["taken"] and step["approx_kl"] > limit:
                break
    if isinstance(optimizer, MuonAdam):
        optimizer.drop_tiny_moments()
    stats = _summarize(steps, explained)
    # A minibatch's divergence is from before its step, so the last step needs a look of its own.
    if undo and limit and (stopped or not _divergence(agent, table, rows, ranks) <= limit):
        undo()
        return replace(stats, rolled_back=1)
    _update_running_statistics(agent, table, minibatches[: len(steps)])
    return stats


def _cover_payoffs(agent: Agent, data: RolloutData, ranks: Ranks) -> None:
    """Let the values reach the largest payoff so far, which a user's game does not declare."""
    if not agent.game.own_rules:
        return
    largest = max(ranks.gather(float((data.totals * data.dones).abs().max())))
    if (game := agent.game.covering(largest)) is not agent.game:
        agent.game = game
        logging.getLogger("c4ppo").info(
            f"A game of {game.name} paid {largest:g}, so values now reach that far. To start with "
            'the right size, set metadata["max_payoff"].'
        )


def _ppo_terms(agent: Agent, batch: Terms, ppo: Any) -> tuple[Terms, Prediction]:
    prediction = agent(batch["features"], batch["action_masks"])
    values, scale = prediction.values, agent.game.payoff_scale
    values = values if scale == 1 else values / scale
    if critic := central_critic_of(agent):
        values = critic(values, batch["opponent_id"])
        prediction = prediction._replace(values=scale * values)
    terms = loss_terms(prediction.log_probs, values, batch, ppo)
    terms["repaired_logits"] = distribution.count_repairs(prediction.raw_logits).float()
    return terms, prediction


def _with_terms(terms: Terms, more: Terms) -> Terms:
    if taken := more.keys() & {*terms, *UpdateStats.__dataclass_fields__, "taken"}:
        raise InputError(f"losses/{min(taken)} is taken: give your loss's term another name")
    return terms | more | {"loss": sum(more.values(), terms["loss"])}


@torch.no_grad()
def _update_running_statistics(agent: Agent, table: Terms, minibatches: list[Tensor]) -> None:
    """They learn only after the last step, and only if the network is in training mode."""
    if agent.network_source and any(True for _ in agent.network.buffers()):
        for rows in minibatches:
            agent(table["features"][rows], table["action_masks"][rows])


def _lessons(
    teacher: Player,
    game: Game,
    data: RolloutData,
    rows: Tensor,
    ppo: PpoSettings,
    generator: torch.Generator | None,
) -> dict[str, Tensor]:
    generator = generator or seeded(None, rows.device)
    count = math.ceil((ppo.teacher_share or default_share(teacher)) * len(rows))
    return lessons(teacher, game, data, _minibatches(rows, 1, 1, generator)[0][:count], generator)


def loss_terms(
    log_probs: Tensor, values: Tensor, batch: dict[str, Tensor], ppo: PpoSettings
) -> Terms:
    """A minibatch's `loss`, its parts and its diagnostics, named as in `UpdateStats`."""
    log_ratio = distribution.pick(log_probs, batch["actions"]) - batch["logprobs"]
    ratio = log_ratio.exp()
    advantages = losses.normalize(batch["advantages"]) if ppo.norm_adv else batch["advantages"]
    value_clip = ppo.clip_coef if ppo.clip_vloss else None
    policy = losses.policy_loss(ratio, advantages, ppo.clip_coef)
    value = losses.value_loss(values, batch["values"], batch["targets"], value_clip)
    entropy = distribution.entropy(log_probs).mean()
    divergence = values.new_zeros(())
    if ppo.novelty_coef:
        divergence = losses.bounded_divergence(log_probs, batch["references"])
    bonus = batch.get("ent_coef", ppo.ent_coef) * entropy + ppo.novelty_coef * divergence
    terms = {
        "loss": ppo.pg_coef * policy + ppo.vf_coef * value - bonus,
        "policy_loss": policy,
        "value_loss": value,
        "entropy": entropy,
        "reference_divergence": divergence,
        "approx_kl": losses.approx_kl(log_ratio),
        "old_approx_kl": -log_ratio.mean(),
        "clipfrac": ((ratio - 1).abs() > ppo.clip_coef).float().mean(),
    }
    if ppo.tactics_coef:
        terms["tactics_loss"] = losses.tactics_loss(log_probs, batch["sensible"])
        terms["loss"] = terms["loss"] + ppo.tactics_coef * terms["tactics_loss"]
    if "teacher_policy" in batch:
        terms["teacher_loss"] = teacher_loss(log_probs, values, batch)
        terms["loss"] = terms["loss"] + ppo.teacher_coef * terms["teacher_loss"]
    return terms


def _as_one(data: RolloutData | Sequence[RolloutData]) -> RolloutData:
    parts: Any = data if isinstance(data, list | tuple) else [data]
    if not parts or not all(isinstance(part, RolloutData) for part in parts):
        raise InputError("data must be what rollout returns, or a list of such")
    return parts[0].combine(*parts[1:]) if len(parts) > 1 else parts[0]


def _check_can_learn(agent: Agent, optimizer: torch.optim.Optimizer) -> None:
    """Refuse the slips with which an update would fail, or would seem to work and do nothing."""
    trainable = {weight for weight in require_agent(agent).parameters() if weight.requires_grad}
    if not trainable:
        raise InputError(
            "this agent is a frozen snapshot: train copy.deepcopy(agent).requires_grad_()"
        )
    groups = getattr(optimizer, "param_groups", [])
    if trainable.isdisjoint(weight for group in groups for weight in group["params"]):
        raise InputError(
            "the optimizer has none of this agent's weights: make one from agent.parameters()"
        )
    if torch.is_inference_mode_enabled():
        raise InputError("update_model can't compute gradients under torch.inference_mode")
    check_suits_ppo(agent)


@torch.no_grad()
def _prepare(
    agent: Agent, data: RolloutData, ppo: PpoSettings, references: Sequence[Agent]
) -> dict[str, Tensor]:
    """Everything that the loss needs and that stays fixed during the update, by row.

    Payoffs are in shares of the game's largest, so that one set of coefficients suits all games.
    """
    if (scale := agent.game.payoff_scale) != 1:
        scaled = {name: getattr(data, name) / scale for name in ("rewards", "values", "bootstrap")}
        data = replace(data, **scaled)
    if critic := central_critic_of(agent):
        values, bootstrap = (critic(v, data.opponent_id) for v in (data.values, data.bootstrap))
        data = replace(data, values=values, bootstrap=bootstrap)
    advantages, targets = compute_gae(data, ppo.gamma, ppo.gae_lambda)
    copied = ("action_masks", "actions", "logprobs", "values", "opponent_id")
    table = {name: getattr(data, name) for name in copied}
    table |= {"features": data.features_for(agent), "advantages": advantages, "targets": targets}
    if ppo.tactics_coef and (sensible_moves := agent.game.extras.sensible_moves):
        table["sensible"] = sensible_moves(data.obs)
    if ppo.novelty_coef:
        policies = [
            other.infer(data.features_for(other), data.action_masks).log_probs
            for other in references
        ]
        table["references"] = torch.stack(policies, 1)
    return table


def _surprise(table: dict[str, Tensor], data: RolloutData) -> Tensor:
    """How much each row has to teach, by which `train_share` ranks them."""
    surprise = table["advantages"].abs()
    if "sensible" in table:
        surprise = surprise + (data.logits.exp() * ~table["sensible"]).sum(1)
    return surprise


def _minibatches(
    rows: Tensor, count: int, epochs: int, generator: torch.Generator | None
) -> list[Tensor]:
    device = generator.device if generator else rows.device
    orders = [torch.randperm(len(rows), generator=generator, device=device) for _ in range(epochs)]
    return [minibatch for order in orders for minibatch in rows[order].tensor_split(count)]


def _descend(
    agent: Agent, optimizer: torch.optim.Optimizer, terms: Terms, max_norm: float, ranks: Ranks
) -> Terms:
    """Take one step, unless the loss or its gradient is not finite.

    Returns:
        The terms, as means over the ranks, and whether the step was `taken`.
    """
    agent.zero_grad()
    optimizer.zero_grad()
    terms["loss"].backward()
    step = {name: term.detach() for name, term in terms.items()}
    ranks.average([*step.values(), *(w.grad for w in agent.parameters() if w.grad is not None)])
    gradients = [weight.grad for weight in agent.parameters() if weight.grad is not None]
    sound = agent.region(_clip)(gradients, step["loss"], max_norm)
    if isinstance(optimizer, MuonAdam):
        optimizer.step_if(sound)
    elif sound:
        optimizer.step()
    return step | {"taken": sound}


def _clip(gradients: list[Tensor], loss: Tensor, max_norm: float) -> Tensor:
    """Scale the gradients down to this norm, and tell whether they and the loss are finite."""
    norm = torch.stack(torch._foreach_norm(gradients)).norm()
    torch._foreach_mul_(gradients, (max_norm / (norm + 1e-6)).clamp(max=1))
    return (norm + loss).isfinite()


def _undoer(agent: Agent, optimizer: torch.optim.Optimizer) -> Callable[[], None]:
    weights, moments = copy.deepcopy((agent.state_dict(), optimizer.state_dict()))

    def undo() -> None:
        agent.load_state_dict(weights)
        optimizer.load_state_dict(moments)

    return undo


@torch.no_grad()
def _divergence(agent: Agent, table: dict[str, Tensor], rows: Tensor, ranks: Ranks) -> Tensor:
    log_probs = agent.infer(table["features"][rows], table["action_masks"][rows]).log_probs
    log_ratio = distribution.pick(log_probs, table["actions"][rows]) - table["logprobs"][rows]
    ranks.average([divergence := losses.approx_kl(log_ratio)])
    return divergence


def _summarize(steps: list[Terms], explained_variance: Tensor) -> UpdateStats:
    taken = torch.stack([step.pop("taken") for step in steps]).cpu()
    repairs = torch.stack([step.pop("repaired_logits") for step in steps])
    sound = list(compress(steps, taken.tolist()))
    names = dict.fromkeys(name for step in sound for name in step)
    means: dict[str, Any] = {
        name: torch.stack([step[name] for step in sound if name in step]).mean().item()
        for name in names
    }
    own = {name: means.pop(name) for name in names if name not in UpdateStats.__dataclass_fields__}
    return UpdateStats(
        **means,
        terms=own,
        explained_variance=explained_variance.nan_to_num().item(),
        steps=int(taken.sum()),
        skipped_steps=int((~taken).sum()),
        repaired_logits=int(repairs.sum()),
    )
