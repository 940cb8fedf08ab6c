"""Choosing rating matches: they are drawn by how informative each would be."""

from collections.abc import Sequence

import torch

from c4ppo.league.archive import Archive, Pairing


def most_informative_opponents(
    archive: Archive, name: str, among: Sequence[str], count: int, generator: torch.Generator
) -> list[str]:
    """Up to `count` different opponents for `name`. Drawing them keeps the table connected."""
    others = [other for other in among if other != name]
    if not others or not count:
        return []
    worth = archive.rating.informativeness(name, others)
    return [
        others[i] for i in torch.multinomial(worth, min(count, len(others)), generator=generator)
    ]


def uncertain_pairing(archive: Archive, generator: torch.Generator) -> Pairing:
    """A match between two archived policies, most likely for one whose rating is unsure."""
    ratings, names = archive.rating.ratings, archive.playable
    doubts = torch.tensor([ratings[name].sigma ** 2 for name in names], dtype=torch.float64)
    name = names[int(torch.multinomial(doubts, 1, generator=generator))]
    return name, most_informative_opponents(archive, name, names, 1, generator)[0]
