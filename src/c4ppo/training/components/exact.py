"""What can be worked out exactly in a small game: the archive's mixture, and exploitabilities."""

from typing import TYPE_CHECKING

import numpy as np
import torch

from c4ppo.agents.players.grammar import as_player
from c4ppo.evaluation.best_response import form_of, plans_of
from c4ppo.league.archive import Archive
from c4ppo.ratings.metagame import MetaGame
from c4ppo.training.components.component import Component
from c4ppo.training.metrics import Metrics

if TYPE_CHECKING:
    from c4ppo.training.run import Run


class Plans:
    """Each snapshot's policy in sequence form, which is worked out only once."""

    def __init__(self) -> None:
        self._known: dict[str, np.ndarray] = {}

    def of_snapshots(self, archive: Archive) -> np.ndarray:
        if new := [name for name in archive.snapshots if name not in self._known]:
            plans = plans_of([as_player(archive[name]) for name in new], archive.game)
            self._known |= dict(zip(new, plans, strict=True))
        self._known = {name: self._known[name] for name in archive.snapshots}
        return np.stack(list(self._known.values()))


class ExactMixture(Component):
    """It gives the archive a meta-game with exact payoffs, unless PSRO has sampled one."""

    name = "exact mixture"

    def __init__(self, plans: Plans) -> None:
        self._plans = plans

    def after_rating(self, run: "Run") -> Metrics:
        if (archive := run.state.league.archive).meta_game is None:
            exact = form_of(archive.game).payoffs_between(self._plans.of_snapshots(archive))
            shares = torch.from_numpy(exact) / archive.game.payoff_scale
            archive.meta_game = MetaGame.solved(archive.snapshots, shares, torch.zeros_like(shares))
        return {}


class Exploitability(Component):
    """It measures the learner and the archive's mixture. Nothing in training depends on that."""

    name = "exploitability"

    def __init__(self, plans: Plans) -> None:
        self._plans = plans

    def after_rating(self, run: "Run") -> Metrics:
        archive = run.state.league.archive
        assert archive.meta_game
        [of_learner] = plans_of([as_player(run.state.agent)], archive.game)
        of_mixture = np.array(archive.meta_game.weights) @ self._plans.of_snapshots(archive)
        return {
            "eval/exploitability": form_of(archive.game).exploitability(of_learner),
            "eval/mixture_exploitability": form_of(archive.game).exploitability(of_mixture),
        }
