"""Several runs' archives, played against each other and rated together."""

from collections.abc import Mapping

from c4ppo.agents.players.grammar import agents_of, as_player
from c4ppo.agents.players.simple import AbsentPlayer
from c4ppo.league.archive import Archive
from c4ppo.league.scheduling import most_informative_opponents
from c4ppo.ratings.rating import MAX_SIGMA, MU, OpenSkillRating
from c4ppo.support.errors import InputError
from c4ppo.support.progress import Progress
from c4ppo.support.seeding import derive_seed, seeded

MAX_POLICIES = 2000


def merge(archives: Mapping[str, Archive]) -> tuple[Archive, dict[str, str]]:
    """One archive of `RUN@NAME`s with all their payoffs, and the run that each came from.

    A player without a network, such as `random`, is the same in every run, and keeps its name.
    """
    first = next(iter(archives.values()))
    if sum(map(len, archives.values())) > MAX_POLICIES:
        raise InputError(f"these runs have more than the limit of {MAX_POLICIES:,} policies")
    if len(archives) == 1:
        return first, {}
    # The runs bring their own priors, so this one's is as vague as it can be.
    rating = OpenSkillRating(MU, first.rating.anchor_mu, MAX_SIGMA, first.rating.method)
    merged = Archive(first.game, rating)
    origins = {}
    for run, archive in archives.items():
        if archive.game != first.game:
            raise InputError(f"{run} plays another game ({archive.game.name}) than the first run")
        renamed = {}
        for name in archive:
            player = as_player(archive[name])
            is_shared = not (agents_of(player) or isinstance(player, AbsentPlayer))
            renamed[name] = str(player) if is_shared else f"{run}@{name}"
            if renamed[name] not in merged:
                merged.add(renamed[name], archive[name])
                origins[renamed[name]] = renamed[name] if is_shared else run
        merged.rating.absorb(archive.rating, renamed)
    if "random" in merged:
        merged.rating.set_anchor("random")
    return merged, origins


def cross_play(
    archive: Archive,
    origins: Mapping[str, str],
    rounds: int,
    games: int,
    seed: int,
    progress: Progress,
) -> None:
    """Each round, every policy plays one informative match, against another run if it can."""
    for number in range(rounds):
        generator, pairings = seeded(derive_seed(seed, "pairings", number)), set()
        for name in archive.playable:
            strangers = [
                n for n in archive.playable if origins.get(n, n) != origins.get(name, name)
            ]
            for rival in most_informative_opponents(archive.rating, name, strangers, 1, generator):
                pairings.add((min(name, rival), max(name, rival)))
        archive.play(sorted(pairings), games, seed=derive_seed(seed, "games", number))
        progress(1)
