"""Choosing rating matches: they are drawn by how informative each would be."""

from collections.abc import Sequence

import torch

from c4ppo.league.archive import Pairing
from c4ppo.ratings.rating import OpenSkillRating


def most_informative_opponents(
    rating: OpenSkillRating, name: str, among: Sequence[str], count: int, generator: torch.Generator
) -> list[str]:
    """Up to `count` different opponents for `name`. Drawing them keeps the table connected."""
    others = [other for other in among if other != name]
    if not others or not count:
        return []
    worth = rating.informativeness(name, others)
    return [
        others[i] for i in torch.multinomial(worth, min(count, len(others)), generator=generator)
    ]


def uncertain_pairing(
    rating: OpenSkillRating, names: Sequence[str], generator: torch.Generator
) -> Pairing:
    """A match between two of these policies, most likely for one whose rating is unsure."""
    ratings = rating.ratings
    doubts = torch.tensor([ratings[name].sigma ** 2 for name in names], dtype=torch.float64)
    name = names[int(torch.multinomial(doubts, 1, generator=generator))]
    return name, most_informative_opponents(rating, name, names, 1, generator)[0]
