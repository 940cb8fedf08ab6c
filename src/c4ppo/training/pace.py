"""What a run's moves cost, and the batch, the optimizer and the rating matches that suit that.

The costs are rough, and for one core of a laptop. They follow from sizes and not from a clock, so
that a run of so many moves gets the same settings on every machine.
"""

from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import nn

from c4ppo.agents.networks import built_in_network, looks_ahead, sees_wins
from c4ppo.envs.samples import size_of, timed_move
from c4ppo.envs.simulators import simulator_of
from c4ppo.games.game import Game
from c4ppo.support.own_code import is_code

if TYPE_CHECKING:
    from c4ppo.training.config import Config

_OPERATIONS_A_SECOND, _SECONDS_TO_RECORD_A_MOVE, _SECONDS_FOR_A_STEP = 50e9, 8e-6, 1e-3
_SECONDS_FOR_AN_UNKNOWN_NETWORK, _SECONDS_FOR_A_CHILD = 1e-4, 5e-7
_FEWEST_UPDATES, _USUAL_FEWEST_BOARDS, _FEWEST_BOARDS = 300, 256, 16
_LONGEST_UPDATE = 1.0
"""In seconds. A run stops only between two updates, on time or at Ctrl-C."""
_FEWEST_ROWS_IN_A_MINIBATCH, _MOST_SHARE_FOR_MUON, _RATE_OF_ADAM = 512, 0.3, 1e-3
_MOST_SHARE_FOR_STEPS, _SECONDS_FOR_A_WEIGHT = 0.05, 2e-9
_RATING_SHARE, SHORTEST_BUDGETED_RUN = 0.07, 30
_FEWEST_REVIEWS, _MATCHES_OF_THE_FOUNDERS, _FEWEST_PAIRS = 4, 6, 2
_PACED = {"num_envs", "num_minibatches", "optimizer", "n_eval_matches", "league_interval"}


class Costs(NamedTuple):
    """In seconds."""

    rules: float
    """Of one move."""
    network: float
    """To choose one move. Learning from it takes three times that."""
    muon: float
    """Of one of its steps."""
    step: float = _SECONDS_FOR_A_STEP
    """Of a gradient step apart from that, however few rows it has."""

    @property
    def of_training(self) -> float:
        return self.rules + 4 * self.network + _SECONDS_TO_RECORD_A_MOVE


def costs_of(config: "Config", network: Any) -> Costs:
    game = config.game
    simulator = simulator_of(game, backend=config.backend)
    rules, may_be_slow = 1 / simulator.moves_a_second, game.own_rules and simulator.holds_the_lock
    # A timed run does not repeat anyway, so a game that is far slower than most may say so.
    if config.max_seconds and may_be_slow and timed_move(game) > 4 * rules:
        rules = timed_move(game)
    if is_code(network):
        return Costs(rules, _SECONDS_FOR_AN_UNKNOWN_NETWORK / 4, 0)
    of_network, *of_steps = _costs_of_network(game, network)
    if looks_ahead(game, network):  # an update looks ahead in only a few of its rows
        of_network = size_of(game).branching * (rules + _SECONDS_FOR_A_CHILD) / 3
    elif sees_wins(game, network):
        of_network += size_of(game).branching * _SECONDS_FOR_A_CHILD / 4
    return Costs(rules, of_network, *of_steps)


@lru_cache(maxsize=8)
def _costs_of_network(game: Game, name: str) -> tuple[float, float, float]:
    with torch.device("meta"):
        layers = list(built_in_network(game, name).named_modules())
    cells = game.observation_size // min(game.board_shape)
    matrices = {n: each.weight for n, each in layers if isinstance(each, nn.Linear | nn.Conv2d)}
    products = sum(w.numel() * (cells if w.ndim > 2 else 1) for w in matrices.values())
    hidden = [sorted(w.flatten(1).shape) for n, w in matrices.items() if not n.endswith("head")]
    newton_schulz = sum(40 * short**3 + 4 * short**2 * long for short, long in hidden)
    step = _SECONDS_FOR_A_STEP + _SECONDS_FOR_A_WEIGHT * sum(
        w.numel() for w in layers[0][1].parameters()
    )
    return 2 * products / _OPERATIONS_A_SECOND, newton_schulz / _OPERATIONS_A_SECOND, step


def moves_of(config: "Config", costs: Costs) -> int:
    """The run's length. For a timed run, it is an estimate."""
    seconds = config.max_seconds
    return int(seconds / costs.of_training) if seconds else config.total_timesteps


def chosen_for_pace(config: "Config", network: Any, fixed: set[str]) -> dict[str, Any]:
    """The settings that differ from those of `config`, which keeps the ones that are `fixed`."""
    if fixed >= _PACED:  # as in a resume, whose game may not be at hand yet
        return {}
    costs, paced = costs_of(config, network), config
    for choose in (_boards, _minibatches, _optimizer, _rating):
        chosen = choose(paced, costs, fixed)
        paced = paced.model_copy(update={n: v for n, v in chosen.items() if n not in fixed})
    return {name: value for name, value in paced if value != getattr(config, name)}


def _boards(config: "Config", costs: Costs, fixed: set[str]) -> dict[str, Any]:
    """Fewer, where a run would end after a few large updates, or where each would take long."""
    moves, boards, steps = moves_of(config, costs), config.num_envs, config.num_steps
    while boards > _USUAL_FEWEST_BOARDS and moves < _FEWEST_UPDATES * boards * steps:
        boards //= 2
    while boards > _FEWEST_BOARDS and boards * steps * costs.of_training > _LONGEST_UPDATE:
        boards //= 2
    return {"num_envs": boards} if boards * steps >= config.num_minibatches else {}


def _minibatches(config: "Config", costs: Costs, fixed: set[str]) -> dict[str, Any]:
    """Below some size, a step takes as long however few rows it has."""
    affordable = _MOST_SHARE_FOR_STEPS * config.batch_size * costs.of_training / costs.step
    most = max(2, config.batch_size // _FEWEST_ROWS_IN_A_MINIBATCH, int(affordable))
    return {"num_minibatches": min(config.num_minibatches, most)}


def _optimizer(config: "Config", costs: Costs, fixed: set[str]) -> dict[str, Any]:
    """A step of Muon grows with the cube of a layer's width, and one of Adam with its square."""
    of_muon = config.num_minibatches * config.update_epochs * costs.muon
    is_too_slow = of_muon > _MOST_SHARE_FOR_MUON * (config.batch_size * costs.of_training + of_muon)
    if is_too_slow and not fixed & {"optimizer", "learning_rate"}:
        return {"optimizer": "adam", "learning_rate": _RATE_OF_ADAM}
    return {}


def _rating(config: "Config", costs: Costs, fixed: set[str]) -> dict[str, Any]:
    """Shorter matches until a few reviews fit in the budget, and then as many reviews as fit."""
    moves, length = moves_of(config, costs), size_of(config.game).length
    budget = _RATING_SHARE * max(moves * costs.of_training, SHORTEST_BUDGETED_RUN)
    matches = config.rating_opponents + 1

    def seconds_for(matches: int, pairs: int) -> float:
        each_move = costs.rules + costs.network + _SECONDS_TO_RECORD_A_MOVE
        return length * (2 * _SECONDS_FOR_A_STEP + 2 * pairs * matches * each_move)

    def reviews_with(pairs: int) -> float:
        return (budget - seconds_for(_MATCHES_OF_THE_FOUNDERS, pairs)) / seconds_for(matches, pairs)

    pairs = config.n_eval_matches
    while "n_eval_matches" not in fixed and pairs > _FEWEST_PAIRS:
        if reviews_with(pairs) >= _FEWEST_REVIEWS:
            break
        pairs //= 2
    updates, interval = moves / config.batch_size, config.league_interval
    while interval < updates and _reviews_in(updates, interval) > reviews_with(pairs):
        interval *= 2
    return {"n_eval_matches": pairs, "league_interval": interval}


def _reviews_in(updates: float, interval: int) -> float:
    """With the last, and the three that come before the first interval is over."""
    return updates / interval + 4
