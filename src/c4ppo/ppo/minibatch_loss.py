"""One minibatch's loss: the network runs once, and each objective adds its terms."""

from collections.abc import Mapping, Sequence

from c4ppo.collect import distribution
from c4ppo.collect.protocols import Policy, Prediction
from c4ppo.ppo.batch import columns_of
from c4ppo.ppo.objective import Columns, Objective, Terms
from c4ppo.ppo.stats import NOT_TERMS, divergences
from c4ppo.support.errors import InputError


def minibatch_loss(agent: Policy, objectives: Sequence[Objective], minibatch: Columns) -> Terms:
    """The `loss`, its parts and its diagnostics, named as in `UpdateStats`."""
    traceable = [n for n, objective in enumerate(objectives) if objective.is_traceable]
    compiled_part = agent.maybe_compiled(_predict_and_add_terms)
    prediction, terms, diagnostics = compiled_part(agent, objectives, traceable, minibatch)
    for number, objective in enumerate(objectives):
        if number not in traceable:
            terms = _with_terms_of(objective, columns_of(number, minibatch), prediction, terms)
    return diagnostics | terms


def _predict_and_add_terms(
    agent: Policy, objectives: Sequence[Objective], numbers: list[int], minibatch: Columns
) -> tuple[Prediction, Terms, Terms]:
    policy_rows = minibatch.get("policy_rows")
    prediction = agent(minibatch["features"], minibatch["action_masks"], policy_rows)
    if policy_rows is not None:  # the other rows keep the policy that played, with no gradient
        log_probs = prediction.log_probs.where(policy_rows[:, None], minibatch["logits"])
        prediction = prediction._replace(log_probs=log_probs)
    values = agent.values_to_train(prediction.values, minibatch["opponent_id"])
    prediction = prediction._replace(values=values)
    terms: Terms = {"loss": values.new_zeros(())}
    for number in numbers:
        terms = _with_terms_of(objectives[number], columns_of(number, minibatch), prediction, terms)
    log_probs = prediction.log_probs.detach()
    diagnostics = divergences(log_probs, minibatch)
    if policy_rows is not None:
        share = policy_rows.float().mean().clamp(min=1e-9)
        diagnostics = {name: divergence / share for name, divergence in diagnostics.items()}
    diagnostics["repaired_logits"] = distribution.count_repairs(prediction.raw_logits).float()
    if "entropy" not in terms:
        diagnostics["entropy"] = distribution.entropy(log_probs).mean()
    return prediction, terms, diagnostics


def _with_terms_of(
    objective: Objective, batch: Columns, prediction: Prediction, terms: Terms
) -> Terms:
    if (chosen := batch.pop("trainable", None)) is not None:
        if not chosen.any():
            return terms
        batch = {name: column[chosen] if column.ndim else column for name, column in batch.items()}
        prediction = prediction.select(chosen)
    result = objective.loss(batch, prediction)
    more = dict(result) if isinstance(result, Mapping) else {"objective": result}
    loss = more.pop("loss") if "loss" in more else sum(more.values())
    if taken := [name for name in more if name in terms or name in NOT_TERMS]:
        raise InputError(f"losses/{taken[0]} is taken: give your loss's term another name")
    return terms | more | {"loss": terms["loss"] + loss}
