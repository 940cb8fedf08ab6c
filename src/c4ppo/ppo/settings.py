"""The settings of an update."""

from typing import Annotated

from pydantic import Field

from c4ppo.ppo.gae import GAE_LAMBDA, GAMMA
from c4ppo.support.settings import Count, Maybe, NonNegative, Positive, Settings, Share, UsedIf

TrainShare = Annotated[Share, Field(gt=0)]
WITH_PPO = UsedIf(lambda c: c.objective is None, "with an objective of your own")
_WITH_TARGET_KL = UsedIf(lambda c: c.target_kl, "without target_kl")


class PpoSettings(Settings):
    """The update"""

    gamma: Share = GAMMA
    """The discount for each of a player's own moves."""
    gae_lambda: Share = GAE_LAMBDA
    """How far advantages rest on later results (1) rather than on the value function (0)."""
    num_minibatches: Count = 8
    """Optimizer steps in each pass over a rollout."""
    update_epochs: Annotated[Count, Field(le=1000)] = 1
    """Passes over each rollout."""
    train_share: TrainShare = 1.0
    """Plain PPO trains on all of the learner's moves. A run has a lower default."""
    norm_adv: Annotated[bool, WITH_PPO] = False
    """Normalize the advantages in each minibatch."""
    clip_coef: Annotated[Positive, WITH_PPO] = 0.2
    """How far the probability ratio may move from 1."""
    clip_vloss: Annotated[bool, WITH_PPO] = False
    """Clip the value's change too, by clip_coef."""
    pg_coef: Annotated[NonNegative, WITH_PPO] = 1.0
    """The weight of PPO's policy term. With 0, only the other losses train the policy."""
    ent_coef: Annotated[NonNegative, WITH_PPO] = 0.05
    """The weight of the entropy bonus."""
    vf_coef: Annotated[NonNegative, WITH_PPO] = 1.0
    """The weight of the value loss."""
    max_grad_norm: Positive = 0.5
    """Gradients are scaled down to this norm."""
    target_kl: Maybe[Positive] = None
    """End an update after the minibatch whose approximate KL divergence passes this."""
    kle_stop: Annotated[bool, _WITH_TARGET_KL] = False
    """As in CleanRL's scripts. target_kl ends an update with or without it."""
    kle_rollback: Annotated[bool, _WITH_TARGET_KL] = False
    """Undo an update that passes target_kl, and the optimizer's state with it."""
