"""What a run's walks say about it: whether it is proven unbeatable, and how often it loses."""

from collections.abc import Sequence
from pathlib import Path

from c4ppo.agents.proof import network_and
from c4ppo.games.game import SEATS
from c4ppo.support.storage import load_tree
from c4ppo.training.folder import CHECKPOINT_FILE
from c4ppo.training.metrics import Metrics

LOST, COMPLETE, POSITIONS = "walk/lost_positions", "walk/complete", "walk/positions"
STORED, PROOFS_POSITIONS = "proof/stored_moves", "proof/positions"


def walks_in(rows: Sequence[Metrics]) -> list[Metrics]:
    """The updates after which the network was walked."""
    return [row for row in rows if LOST in row]


def ends_unbeaten(rows: Sequence[Metrics]) -> bool:
    """Whether a whole walk found no loss after the last update. Earlier ones prove nothing now."""
    last = rows[-1] if rows else {}
    return STORED in last or (bool(last.get(COMPLETE)) and last[LOST] == 0)


def lost_count(walk: Metrics) -> str:
    """A walk that was cut short has met only some of the lost positions."""
    return f"{walk[LOST]:,}" if walk[COMPLETE] else f"at least {walk[LOST]:,}"


def walked_seats(folder: Path) -> tuple[str, ...]:
    """The seats that a run with `prove` walks. Only its checkpoint names them."""
    if not (path := folder / CHECKPOINT_FILE).is_file():
        return ()
    best = load_tree(path, "checkpoint")["games"][0]["components"].get("proof", {}).get("best")
    return tuple(best["seats"]) if best else ()


def proof_of(rows: Sequence[Metrics], seats: Sequence[str]) -> str:
    """What a proven run's last walk has shown."""
    where = f"Moving {' or '.join(seats)}" if seats else "In each seat that need not lose"
    left_out = [
        f"Nothing is claimed for moving {seat}: that seat loses against perfect play."
        for seat in SEATS
        if seats and seat not in seats
    ]
    last = rows[-1]
    positions = last[PROOFS_POSITIONS if STORED in last else POSITIONS]
    found = f"{where}, it can meet {positions:,} positions, and 0 are lost."
    if STORED in last:
        found = f"It is {network_and(int(last[STORED]))}. {found}"
    return " ".join([found, *left_out])


def lack_of_proof(rows: Sequence[Metrics]) -> str:
    """What the last walk of a run that is not proven has shown."""
    if not (walks := walks_in(rows)):
        return "It has not been walked yet."
    walk = walks[-1]
    met = f"{walk[POSITIONS]:,} positions"
    if walk[COMPLETE]:
        found = f"A whole walk met {met}, and counted {walk[LOST]:,} lost."
    elif walk[LOST]:
        found = (
            f"A walk was cut short after {met}. It shows {lost_count(walk)} lost, "
            "and the true number may be far higher."
        )
    else:
        found = f"A walk found no loss in {met}, but it was cut short."
    if walk is not rows[-1]:
        found += f" That was at {walk['global_step']:,} moves, and the network has trained since."
    elif ends_unbeaten(rows):
        found += " Without prove, the run need not have saved that network."
    return found
