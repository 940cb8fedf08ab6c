"""What a run's summary and its report say about its mixture, beside its last network."""

from collections.abc import Sequence
from pathlib import Path

from c4ppo.agents.weights_files import WEIGHTS_FILE
from c4ppo.apps.report.scales import EXACT_EXPLOITABILITY, LOWER_BOUND, MIXTURE_EXPLOITABILITY
from c4ppo.league.league import snapshot_name, snapshot_step
from c4ppo.ratings.metagame import MetaGame
from c4ppo.training.metrics import Metrics

_SHOWN_CYCLES = 5


def better_kind(metrics: Metrics) -> str:
    """The less exploitable, to the digits that are shown: `mixture`, `network` or `neither`."""
    keys = MIXTURE_EXPLOITABILITY, EXACT_EXPLOITABILITY
    mixture, network = (round(metrics[key], 4) for key in keys)
    return "neither" if mixture == network else "mixture" if mixture < network else "network"


def better_player(metrics: Metrics, run: str, *, is_psro: bool) -> str:
    """The `PLAYER` that names the better of the two. Where none is known, the run itself."""
    other = "network" if is_psro else "mixture"
    if MIXTURE_EXPLOITABILITY not in metrics or better_kind(metrics) != other:
        return run
    return str(Path(run, WEIGHTS_FILE)) if is_psro else f"mix:{run}"


def comparison(rows: Sequence[Metrics], run: str, *, is_psro: bool) -> str:
    """Which of the two is better, or what is known in place of that. Empty if nothing is."""
    if exact := [row for row in rows if MIXTURE_EXPLOITABILITY in row]:
        last, better = exact[-1], better_kind(exact[-1])
        verdict = f"The better player is the {better}: {better_player(last, run, is_psro=is_psro)}"
        return (
            f"The last network's exact exploitability is {last[EXACT_EXPLOITABILITY]:.4f}, and "
            f"that of the archive's mixture is {last[MIXTURE_EXPLOITABILITY]:.4f}, where 0 is the "
            f"best. {'They are equally good.' if better == 'neither' else verdict}"
        )
    if bounds := [row[LOWER_BOUND] for row in rows if LOWER_BOUND in row]:
        # The last round is mostly cut short by the run's end, so the one before it counts too.
        found = "The last rounds did not clearly beat the mixture, which shows nothing."
        if shown := [bound for bound in bounds[-2:] if round(bound, 3)]:
            found = (
                "A late round's network was trained to exploit the mixture of its time, and gives "
                f"a lower bound of {shown[-1]:.3f} on that mixture's."
            )
        return (
            f"A run can't work out the exploitability in this game. {found} To test the last "
            "mixture, train an exploiter against it with c4ppo exploit."
        )
    return ""


def members(meta_game: MetaGame) -> list[tuple[int, float]]:
    """Each snapshot's moves of training, and its weight."""
    steps = map(snapshot_step, meta_game.names)
    return [(s, w) for s, w in zip(steps, meta_game.weights, strict=True) if s is not None]


def heaviest_first(members: Sequence[tuple[int, float]]) -> list[tuple[str, float]]:
    """The names and the weights of those with any weight."""
    named = [(snapshot_name(step), weight) for step, weight in members if weight > 0]
    return sorted(named, key=lambda member: -member[1])


def listed(members: Sequence[tuple[int, float]]) -> list[str]:
    return [
        f"{name}: {f'{weight:.1%}' if weight >= 0.0005 else 'under 0.1%'}"
        for name, weight in heaviest_first(members)
    ]


def cycles(meta_game: MetaGame) -> list[str]:
    """A sentence that counts them, and then the shortest few."""
    rings = meta_game.cycles()
    if not rings:
        return ["Its members form no cycle that the payoffs support."]
    count = "one cycle" if len(rings) == 1 else f"{len(rings):,} cycles"
    some = f" The {_SHOWN_CYCLES} shortest are listed." * (len(rings) > _SHOWN_CYCLES)
    written = [" beats ".join([*ring, ring[0]]) for ring in rings[:_SHOWN_CYCLES]]
    return [f"Its members form {count}, in which each beats the next.{some}", *written]
