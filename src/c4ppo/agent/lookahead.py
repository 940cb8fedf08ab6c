"""What a move leads to by the rules alone: threats, forced replies and how the board fills up.

These functions use only operators, on the sets of cells of `envs.bitboard`. So the same code runs
on tensors for any device and, compiled by Numba, on one board's integers.

`own` are the stones of the player whom a function is about, and `other` are its opponent's.
A threat is an empty cell that would complete a line.
"""

from typing import Any

from c4ppo.envs.bitboard import BOTTOM, DIRECTIONS, FIRST_COLUMN, FULL, ROWS

Cells = Any
"""An int64, or a tensor of them."""

FIRST_PLAYERS_ROWS = BOTTOM * 0b010101
OUTLOOK_SETS, MOST_COUNTED = 18, 4
OWN_CHAINS, OTHER_CHAINS = (0, 2), (0, 1)
"""How many forced replies may come before a winning double threat, for each flag that shows one."""
_SLANTS = DIRECTIONS[1:]


def landing(taken: Cells) -> Cells:
    return (taken + BOTTOM) & FULL


def above(cells: Cells) -> Cells:
    """In each column, all that is higher than the lowest of `cells`."""
    stopped = cells | (BOTTOM << ROWS)
    return ~(stopped ^ (stopped - BOTTOM)) & FULL


def only_one(cells: Cells) -> Cells:
    """`cells` if it is a single cell, and otherwise none."""
    return cells * ((cells & (cells - 1)) == 0)


def threats(own: Cells, taken: Cells) -> Cells:
    found = (own << 1) & (own << 2) & (own << 3)
    for step in _SLANTS:
        before, after = own << step, own >> step
        found = found | (before & (own << 2 * step) & (after | (own << 3 * step)))
        found = found | (after & (own >> 2 * step) & (before | (own >> 3 * step)))
    return found & FULL & ~taken


def safe_moves(other: Cells, taken: Cells) -> Cells:
    """The landing cells after which `other` can't win at once."""
    moves, dangers = landing(taken), threats(other, taken)
    blocks = moves & dangers
    return (moves * (blocks == 0) | only_one(blocks)) & ~(dangers >> 1)


def line_starts(cells: Cells) -> Cells:
    """The first cell of each line of four that lies within `cells`."""
    found = 0
    for step in DIRECTIONS:
        pairs = cells & (cells >> step)
        found = (pairs & (pairs >> 2 * step)) | found
    return found


def follow_up_share(taken: Cells) -> Cells:
    """The cells that go to a player who answers every move in the same column."""
    starts = landing(taken) & FIRST_PLAYERS_ROWS
    columns = (starts | (starts >> 2) | (starts >> 4)) & BOTTOM
    return (columns * FIRST_COLUMN) ^ FIRST_PLAYERS_ROWS


def gains(after: Cells, before: Cells, opposing: Cells, taken: Cells, rows: Cells) -> Any:
    """Of the threats `after` a move: the playable, the new on and off `rows`, and the stacked.

    One right above an `opposing` threat does not last, since the game ends below it.
    """
    playable, lasting = landing(taken), after & ~((opposing & ~taken) << 1)
    new = lasting & ~before & ~playable
    return after & playable, new & rows, new & ~rows, lasting & (after >> 1)


def lines_if_filled(own: Cells, other: Cells, mine: Cells, theirs: Cells, share: Cells) -> Any:
    """Each side's lines if the empty cells of `share` go to `own`, and the rest to `other`.

    Neither gets cells above one of the threats, `mine` and `theirs`, that its owner is due to get.
    """
    empty = ~(own | other) & FULL
    own_end = own | (empty & share & ~above(theirs & ~share))
    other_end = other | (empty & ~share & ~above(mine & share))
    return line_starts(own_end), line_starts(other_end)


def outlook(own: Cells, other: Cells, stone: Cells, own_rows: Cells) -> Any:
    """What playing `stone` brings: `OUTLOOK_SETS` sets to count, and the cells left to spare.

    The sets are the mover's `gains`, those that the opponent is denied on this cell and given on
    the next, the mover's new threats with no opposing one below, and the lines of two ways to
    fill the board. A cell is spare if it can be filled without playing under a threat.
    """
    before, played = own | other, own | stone
    taken, next_cell = before | stone, (stone << 1) & FULL
    had, faced = threats(own, before), threats(other, before)
    mine, theirs = threats(played, taken), faced & ~stone
    made = gains(mine, had, theirs, taken, own_rows)
    denied = gains(threats(other | stone, taken), faced, had, taken, own_rows)
    replied = taken | next_cell
    given = gains(threats(other | next_cell, replied), faced, mine, replied, own_rows)
    unshadowed = ~above(theirs)
    by_follow_up = lines_if_filled(played, other, mine, theirs, follow_up_share(taken))
    by_rows = lines_if_filled(played, other, mine, theirs, own_rows)
    lowest = made[1] & unshadowed, made[2] & unshadowed
    under = ((mine | theirs) >> 1) & FULL
    spare = ~(taken | under | above(under)) & FULL
    return (*made, *denied, *given, *lowest, *by_follow_up, *by_rows), spare
