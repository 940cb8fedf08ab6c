"""The exact exploitability of a run's network and of its archive's mixture, in a small game."""

import numpy as np
import torch

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.grammar import as_player
from c4ppo.evaluation.best_response import form_of, plans_of
from c4ppo.league.archive import Archive
from c4ppo.ratings.metagame import MetaGame
from c4ppo.training.metrics import Metrics


class ExploitabilityMeter:
    """Nothing in training depends on what it finds. It keeps each snapshot's plan once known."""

    def __init__(self) -> None:
        self._plans: dict[str, np.ndarray] = {}

    def measure(self, agent: Agent, archive: Archive) -> Metrics:
        """An archive without a meta-game also gets one, whose payoffs are exact."""
        form, names = form_of(agent.game), archive.snapshots
        unknown = [name for name in names if name not in self._plans]
        players = [as_player(policy) for policy in (agent, *(archive[name] for name in unknown))]
        own_plan, *new_plans = plans_of(players, agent.game)
        known = self._plans | dict(zip(unknown, new_plans, strict=True))
        self._plans = {name: known[name] for name in names}
        plans = np.stack(list(self._plans.values()))

        if archive.meta_game is None:
            payoffs = torch.from_numpy(form.payoffs_between(plans)) / agent.game.payoff_scale
            archive.meta_game = MetaGame.solved(names, payoffs, torch.zeros_like(payoffs))
        mixtures_plan = np.array(archive.meta_game.weights) @ plans
        return {
            "eval/exploitability": form.exploitability(own_plan),
            "eval/mixture_exploitability": form.exploitability(mixtures_plan),
        }
