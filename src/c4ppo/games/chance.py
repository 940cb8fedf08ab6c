"""Chance events and random moves."""

import numpy as np
import torch
from torch import Tensor

from c4ppo.games.batched import CHANCE
from c4ppo.games.game import NO_MOVE
from c4ppo.games.positions import Positions
from c4ppo.games.simulator import select_rows
from c4ppo.support.errors import InputError

MOST_EVENTS_IN_A_ROW, MANY_ACTIONS = 10_000, 200
_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = (30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB))


def luck_from(seeds: Tensor) -> np.ndarray:
    """A small random generator for each game.

    A game's n-th event then follows from its seed alone, so paired games share their luck.
    """
    return seeds.cpu().numpy().astype(np.uint64)


def next_draws(luck: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """SplitMix64's next states, and their numbers in 0..1."""
    numbers = luck = luck + _GOLDEN_STEP
    for shift, factor in _MIXERS:
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * factor
    return luck, ((numbers ^ (numbers >> np.uint64(31))) >> np.uint64(11)) / 2**53


def chance_outcomes(positions: Positions, luck: np.ndarray) -> Tensor | None:
    """An outcome where chance comes next, and `NO_MOVE` elsewhere; `None` if it comes nowhere.

    Those games' `luck` moves on, in place.
    """
    if not positions.simulator.game.has_chance:
        return None
    if not len(rows := (positions.seat == CHANCE).nonzero()[:, 0]):
        return None
    luck[rows.cpu().numpy()], draws = next_draws(luck[rows.cpu().numpy()])
    outcomes, probabilities = positions.simulator.outcomes(select_rows(positions.state, rows))
    totals = probabilities.cumsum(1)
    places = (totals <= torch.from_numpy(draws).to(totals)[:, None] * totals[:, -1:]).sum(1)
    drawn = outcomes.gather(1, places[:, None])[:, 0]
    return torch.full_like(positions.seat, NO_MOVE).index_copy(0, rows, drawn)


def after_chance(positions: Positions, luck: np.ndarray) -> Positions:
    """Draw chance events until each game is over or has a player to move."""
    for _ in range(MOST_EVENTS_IN_A_ROW + 1):
        if (outcomes := chance_outcomes(positions, luck)) is None:
            return positions
        positions = positions.after(outcomes)
    raise InputError(
        f"{positions.simulator.game.name} had more than the limit of {MOST_EVENTS_IN_A_ROW:,} "
        "chance events in a row: check that its seat comes back to a player"
    )


def random_legal_moves(legal: Tensor, generator: torch.Generator) -> Tensor:
    if legal.shape[1] >= MANY_ACTIONS and legal.is_cpu:
        return _one_of_few(legal, generator)
    noise = torch.rand(legal.shape, generator=generator, device=legal.device)
    return (noise + legal).argmax(1)


def _one_of_few(legal: Tensor, generator: torch.Generator) -> Tensor:
    """With one random number for each game, and not for each action."""
    rows, actions = np.divmod(np.flatnonzero(legal.numpy()), legal.shape[1])
    counts = np.bincount(rows, minlength=len(legal))
    draws = torch.rand(len(legal), generator=generator, dtype=torch.float64).numpy()
    places = counts.cumsum() - counts + (draws * counts).astype(np.int64)
    return torch.from_numpy(np.append(actions, 0)[places])


def random_results(positions: Positions, generator: torch.Generator) -> Tensor:
    """What seat 0 has won at the end, if the games go on at random. It uses the positions up."""
    seeds = torch.randint(2**31, (len(positions),), generator=generator, device=generator.device)
    if positions.simulator.random_playouts:
        return positions.simulator.random_playouts(positions.state, int(seeds[0]))
    results, luck = positions.paid.clone(), luck_from(seeds)
    rows = torch.arange(len(positions), device=results.device)
    while True:
        positions = after_chance(positions, luck)
        results[rows] = positions.paid
        if not len(running := (~positions.over).nonzero()[:, 0]):
            return results
        positions, rows = positions.select(running), rows[running]
        luck = luck[running.cpu().numpy()]
        positions = positions.after(random_legal_moves(positions.legal(), generator))
