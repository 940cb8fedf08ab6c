"""The mixtures of a stored archive: which snapshots they have, and with what weights."""

import torch
from torch import Tensor

from c4ppo.games.nash import nash_mixture, without_traces
from c4ppo.support.errors import InputError
from c4ppo.support.storage import StateDict


def nash_weights_in(archive: StateDict) -> dict[str, float]:
    """The members of the Nash mixture: by the run's meta-game, or else by its rating matches."""
    if not (names := archive["snapshots"]):
        raise InputError("the archive has no snapshot to make a mixture of")
    if meta_game := archive.get("meta_game"):
        return _with_weight(names, meta_game["nash"])
    scores = _scores_of_rating_matches(archive["rating"], names)
    return _with_weight(names, without_traces(nash_mixture(scores)).tolist())


def own_weights_in(archive: StateDict) -> dict[str, float]:
    """The members of the mixture that is the result of a PSRO run."""
    if meta_game := archive.get("meta_game"):
        return _with_weight(archive["snapshots"], meta_game["weights"])
    return nash_weights_in(archive)


def _with_weight(names: list[str], weights: list[float]) -> dict[str, float]:
    return {name: weight for name, weight in zip(names, weights, strict=True) if weight}


def _scores_of_rating_matches(rating: StateDict, names: list[str]) -> Tensor:
    """Each row's score against each column. For a pair that never met, the Elo prediction."""
    mu = {name: mu for name, mu, *_ in rating["openskill"]["beliefs"]}
    ratings = torch.tensor([mu[name] for name in names], dtype=torch.float64)
    scores = 1 / (1 + 10 ** ((ratings - ratings[:, None]) / 400))
    place = {name: index for index, name in enumerate(names)}
    for a, b, wins, draws, losses in rating["payoffs"]:
        if a in place and b in place:
            score = (wins + draws / 2) / (wins + draws + losses)
            scores[place[a], place[b]], scores[place[b], place[a]] = score, 1 - score
    return scores
