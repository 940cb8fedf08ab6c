"""The ladder: the players that place a run's first agent on the scale that all runs share.

Every run meets its game's baselines. A trained agent beats those nearly always, which says little
about how far ahead it is. So it meets the rungs instead, where the game has them: trained networks
of rising strength that ship with the package.
"""

from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import torch

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.baselines import baselines_of
from c4ppo.agents.players.grammar import built_in_player, unique_labels
from c4ppo.agents.players.player import Player
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.agents.weights_files import PRETRAINED, read_weights
from c4ppo.games.game import Game
from c4ppo.league.archive import Archive
from c4ppo.ratings.payoffs import MAX_MATCH_GAMES, Match, Tally
from c4ppo.support.intervals import mean_interval
from c4ppo.support.seeding import derive_seed

_RUNGS_FOLDER = Path(__file__).parent / "rungs"
_TRAINED_RUNGS = ("rung-1", "rung-2", PRETRAINED)
"""From the weakest up. The first two are `step-131072` and the final weights of
`c4ppo train --total-timesteps 6e5 --league-interval 12 --threads 1`."""
_LOPSIDED_SCORE = 0.7
_LADDER_GAMES_FACTOR = 4
"""A match between two rungs is longer than others, since all ratings above it share its error."""


def give_first_ratings(archive: Archive, name: str, games: int, seed: int) -> None:
    """Give the first ratings to an archive's baselines, and to its snapshot `name`."""
    baselines = baselines_of(archive.game)
    archive.rating.record_matches(_ladder_matches(archive.game, baselines, games))
    matches = archive.measure([(rival, name) for rival in baselines], games, seed=seed)
    if _is_lopsided(matches[-1].tally) and _has_trained_rungs(archive.game):
        _meet_trained_rungs(archive, name, games, derive_seed(seed, "rungs"))
    else:
        archive.rating.record_matches(matches)


def _is_lopsided(baselines_tally: Tally) -> bool:
    """Whether the agent surely scores above `_LOPSIDED_SCORE`. The tally is its opponent's."""
    scores = torch.tensor([0, 0.5, 1]).repeat_interleave(torch.tensor(baselines_tally))
    return mean_interval(scores)[0] > _LOPSIDED_SCORE


def _has_trained_rungs(game: Game) -> bool:
    return game == _trained_rung(_TRAINED_RUNGS[0]).game


def _trained_rung(name: str) -> Agent:
    return Agent.from_tree(read_weights(_RUNGS_FOLDER / f"{name}.safetensors")).frozen()


def _rung(name: str) -> Player:
    is_in_folder = name in _TRAINED_RUNGS and name != PRETRAINED
    return NetworkPlayer(_trained_rung(name)) if is_in_folder else built_in_player(name)


def _meet_trained_rungs(archive: Archive, name: str, games: int, seed: int) -> None:
    """Rate a strong first agent against the trained rungs, in place of the baselines.

    Its lopsided matches against the baselines would pull its rating down, since some random
    openings are lost even for the best player. The rungs stay in the archive, so that later
    snapshots have opponents of their own strength too.
    """
    top_baseline = baselines_of(archive.game)[-1]
    names = {top_baseline: top_baseline}
    for rung in _TRAINED_RUNGS:
        # A fixed player called `pretrained` is that rung. Any other of a rung's name is the user's.
        names[rung] = rung if rung == PRETRAINED else unique_labels([*archive, rung])[-1]
        if names[rung] not in archive:
            archive.add(names[rung], _rung(rung))
    ladder = _ladder_matches(archive.game, tuple(names), games)
    archive.rating.record_matches([m._replace(a=names[m.a], b=names[m.b]) for m in ladder])
    archive.play([(names[rung], name) for rung in _TRAINED_RUNGS], games, seed=seed)


def _ladder_matches(game: Game, rungs: tuple[str, ...], games: int) -> list[Match]:
    """Each rung against the next. All runs have these same games, and so have one scale."""
    games = min(_LADDER_GAMES_FACTOR * games, MAX_MATCH_GAMES)
    return _play_once(game, rungs, games, game.factory, torch.get_default_dtype())


@lru_cache(maxsize=8)
def _play_once(game: Game, rungs: tuple[str, ...], games: int, *_key: object) -> list[Match]:
    """The cache's key has more: equal games can differ in their factory, and draws in dtype."""
    ladder = Archive(game)
    for name in rungs:
        ladder.add(name, _rung(name))
    ladder.play(list(pairwise(rungs)), games, seed=0)
    return ladder.payoffs.matches()
