"""What a report shows, as plain data."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from c4ppo.apps.report import mixtures
from c4ppo.apps.report.proofs import COMPLETE, LOST, walks_in
from c4ppo.apps.report.references import Reference, for_mistakes, for_ratings
from c4ppo.apps.report.runs import FirstMoves, Groups, RunData
from c4ppo.apps.report.scales import (
    EXACT_EXPLOITABILITY,
    LOWER_BOUND,
    MISTAKES,
    MIXTURE_EXPLOITABILITY,
    RATING,
    name_among,
    own_measures,
    scale_of,
)
from c4ppo.support.errors import InputError, suggestion
from c4ppo.support.intervals import Z_95
from c4ppo.training.metrics import Metrics

MAX_POINTS, FEWEST_POINTS, MAX_RUNS_IN_DETAIL = 250, 20, 6
SAME_LENGTH = 0.98
"""Runs of one length may still end an update apart."""
_MOST_FIRST_MOVES = 20
_LOG_SCALE_FROM = 8
"""How many times longer one run must be than another for the moves to get a log scale."""
_NEVER_NEGATIVE = re.compile(
    r"(charts|walk)/.*|.*exploitability.*|losses/(value_loss|tactics_loss|approx_kl)|rewards/.*_std"
)
_SHARES = re.compile(
    r"policy/column_.*|(eval|env|league)/.*_rate|losses/clipfrac|league/(novelty|score)"
)
_REFERENCES = {MISTAKES: for_mistakes, RATING: for_ratings}
_CURVES = {
    LOST: (
        "Lost positions",
        "The network's own, without stored moves. Dots count a whole walk. Triangles "
        "are lower bounds, from walks that were cut short.",
    ),
    MISTAKES: ("Mistake rate", "Top moves that worsen the outcome of a solved position."),
    EXACT_EXPLOITABILITY: (
        "The network's exploitability",
        "What a best response wins a game from the learner. 0 is the best.",
    ),
    MIXTURE_EXPLOITABILITY: (
        "The mixture's exploitability",
        "What a best response wins a game from the archive's mixture.",
    ),
    LOWER_BOUND: (
        "A lower bound on the mixture's exploitability",
        "What each round's network surely wins a game from the mixture that it trained against.",
    ),
    RATING: ("Rating", "The learner's when it was rated, in Elo, with its 95% interval."),
    "env/dominant_rate": ("The planted win", "The share of its games as first player won by it."),
    "league/novelty": ("Novelty", "Each candidate's distance from the nearest archived profile."),
    "losses/value_loss": ("Value loss", "Half the squared error of the value."),
    "losses/policy_loss": ("Policy loss", "PPO's clipped objective, negated."),
    "losses/entropy": ("Entropy", "Of the policy, in nats, on the moves that were trained on."),
    "losses/approx_kl": ("KL divergence", "From the policy that played to the one that learns."),
}


class Curve(NamedTuple):
    moves: np.ndarray
    values: np.ndarray
    margins: np.ndarray
    """Half of each 95% interval, or NaN where there is none."""
    whole_until: float = np.inf
    """Of a mean: the moves up to which all of its runs go."""


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str

    def table(self) -> Iterator[Sequence[object]]:
        """A heading, and then what is drawn."""
        raise NotImplementedError

    @property
    def legend(self) -> dict[str, int]:
        """The groups that it shows, each with its place among all groups, which sets its colour."""
        return {}

    def as_csv(self) -> str:
        csv.writer(text := io.StringIO()).writerows(self.table())
        return text.getvalue()


@dataclass(frozen=True)
class Curves(Chart):
    curves: dict[str, Curve]
    """One for each group, in their order. It is empty where a group lacks the measure."""
    thinned: dict[str, Curve]
    """The same as they are drawn."""
    limits: tuple[float, float]
    """The values that are possible."""
    levels: Sequence[tuple[str, float]]
    log_scale: bool

    @property
    def legend(self) -> dict[str, int]:
        groups = enumerate(self.curves.items())
        return {label: index for index, (label, curve) in groups if len(curve.moves)}

    def band(self, curve: Curve) -> np.ndarray:
        """The lower and the upper ends of its intervals."""
        return np.clip([curve.values - curve.margins, curve.values + curve.margins], *self.limits)

    def table(self) -> Iterator[Sequence[object]]:
        yield "series", "global_step", self.name, "low", "high"
        for label, curve in self.curves.items():
            for moves, value, low, high in zip(
                curve.moves, curve.values, *self.band(curve), strict=True
            ):
                interval = ("", "") if np.isnan(low) else (low, high)
                yield _as_text(label), int(moves), value, *interval


@dataclass(frozen=True)
class Walks(Chart):
    """Each walk's lost positions. Some are only lower bounds, so none is averaged with another."""

    groups: Groups
    log_scale: bool

    @property
    def legend(self) -> dict[str, int]:
        return {
            label: index
            for index, (label, runs) in enumerate(self.groups.items())
            if any(walks_in(run.metrics) for run in runs)
        }

    def table(self) -> Iterator[Sequence[object]]:
        yield "series", "global_step", self.name, "low", "high", "run"
        for label, runs in self.groups.items():
            for run in runs:
                for walk in walks_in(run.metrics):
                    count = walk[LOST] if walk[COMPLETE] else ""
                    moves = walk["global_step"]
                    yield _as_text(label), moves, count, walk[LOST], count, _as_text(run.name)


@dataclass(frozen=True)
class PayoffMap(Chart):
    run: RunData

    def table(self) -> Iterator[Sequence[object]]:
        yield "snapshot", "opponent", "score", "games"
        steps = self.run.steps
        for a, b in np.ndindex(len(steps), len(steps)):
            yield steps[a], steps[b], float(self.run.scores[a, b]), int(self.run.games[a, b])


@dataclass(frozen=True)
class SampledPayoffMap(PayoffMap):
    """PSRO's own payoffs. Those that ratings predict would hide the cycles that it is there for."""

    payoffs: np.ndarray
    """In the game's own units, and NaN for a pair that has hardly played."""

    def table(self) -> Iterator[Sequence[object]]:
        yield "snapshot", "opponent", "payoff"
        for (a, b), payoff in np.ndenumerate(self.payoffs):
            yield self.run.steps[a], self.run.steps[b], "" if np.isnan(payoff) else float(payoff)


@dataclass(frozen=True)
class OpeningMap(Chart):
    run: RunData
    first_moves: FirstMoves

    def drawn(self) -> tuple[list[str], np.ndarray]:
        """The names and the policies of the moves that fit, which are the likeliest."""
        names, policies = list(self.first_moves.names.values()), self.first_moves.policies.numpy()
        claims = policies.max(0) + policies[-1]
        kept = np.sort(np.argsort(-claims, kind="stable")[:_MOST_FIRST_MOVES])
        return [names[move] for move in kept], policies[:, kept]

    def table(self) -> Iterator[Sequence[object]]:
        yield "snapshot", "move", "probability", "name"
        names, policies = self.first_moves
        for step, policy in zip(self.run.steps, policies.tolist(), strict=True):
            for (move, name), share in zip(names.items(), policy, strict=True):
                yield step, move + 1, share, _as_text(name)


@dataclass(frozen=True)
class MixtureWeights(Chart):
    run: RunData
    members: list[tuple[int, float]]
    """Each snapshot's moves of training, and its weight."""
    cycles: list[str]

    @property
    def listed(self) -> list[str]:
        return mixtures.listed(self.members)

    def table(self) -> Iterator[Sequence[object]]:
        yield "snapshot", "weight"
        yield from self.members


def make_charts(groups: Groups, metrics: Sequence[str] = ()) -> list[Chart]:
    """The curves of the `metrics` that were asked for, the user's measures, and the usual ones."""
    _check_logged(groups, metrics)
    every = [run for runs in groups.values() for run in runs]
    own = own_measures(row for run in every for row in run.metrics)
    asked = {key: _CURVES.get(key, (key, "")) for key in [*metrics, *own]}
    charts: list[Chart] = []
    for key, (title, caption) in (asked | _CURVES).items():
        scales = dict.fromkeys(
            _scale_of(run, key) for run in every if len(curve_of(run, key).moves)
        )
        for scale in scales:
            game = name_among(scale[0], [run.game for run in every]) if len(scales) > 1 else None
            name = key.split("/")[-1] if key in _CURVES else f"metric-{key}"
            name = _file_name(f"{name}-{game.rstrip(')')}" if game else name, charts)
            on_scale = {
                label: [run for run in runs if _scale_of(run, key) == scale]
                for label, runs in groups.items()
            }
            heading = Chart(name, f"{title} in {game}" if game else title, caption)
            charts.append(
                _walks(heading, on_scale) if key == LOST else _curves(heading, on_scale, key)
            )
    return charts + list(_archive_maps(groups))


def _file_name(words: str, charts: Sequence[Chart]) -> str:
    """Short, safe, and unlike the charts' own, even on a disk that ignores letter case."""
    stem, taken = re.sub(r"\W+", "-", words)[:87], {c.name.lower() for c in charts}
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in names if name.lower() not in taken)


def _scale_of(run: RunData, key: str) -> tuple[Any, ...]:
    return scale_of(key, run.game, run.settings)


def _walks(heading: Chart, groups: Groups) -> Walks:
    every = [run for runs in groups.values() for run in runs]
    caption = heading.caption
    if any(run.settings.get("prove") and run.finished and not run.is_proven for run in every):
        caption += " A finished run's last point is its best network."
    return Walks(heading.name, heading.title, caption, groups, _differ_widely(every))


def _curves(heading: Chart, groups: Groups, key: str) -> Curves:
    every = [run for runs in groups.values() for run in runs]
    whole = {label: [curve_of(run, key) for run in runs] for label, runs in groups.items()}
    lengths = [len(curve.moves) for curves in whole.values() for curve in curves]
    window = -(-max(lengths) // MAX_POINTS)
    reference = _REFERENCES[key](every) if key in _REFERENCES else Reference()
    sentences = [heading.caption, reference.sentence]
    if window > 1:
        shorter = ", or of fewer in a short run" * (min(lengths) < window * FEWEST_POINTS)
        sentences.append(f"Each point is the mean of {window} logged values{shorter}.")

    def mean_of(label: str, curves: list[Curve]) -> Curve:
        return mean_curve(curves, of_one_length=_have_one_length(groups[label]))

    return Curves(
        heading.name,
        heading.title,
        " ".join(filter(None, sentences)),
        {label: mean_of(label, curves) for label, curves in whole.items()},
        {label: mean_of(label, [thin(c, window) for c in each]) for label, each in whole.items()},
        _limits(key, every),
        reference.levels,
        _differ_widely(every),
    )


def _archive_maps(groups: Groups) -> Iterator[Chart]:
    """For the first run of every group, then the second of every group, and so on."""
    ranked = [(index, run) for runs in groups.values() for index, run in enumerate(runs)]
    detailed = [run for _, run in sorted(ranked, key=lambda pair: pair[0]) if len(run.steps) > 1]
    for number, run in enumerate(detailed[:MAX_RUNS_IN_DETAIL], 1):
        admitted = [row["global_step"] for row in run.metrics if row.get("league/admitted")]
        lag = " Newer snapshots have not been saved yet." * (
            max(admitted, default=0) > run.steps[-1]
        )
        yield _payoff_map(f"payoffs-{number}", run, lag)
        if meta_game := run.meta_game:
            members, cycles = mixtures.members(meta_game), mixtures.cycles(meta_game)
            weights = f"Each snapshot's share of the mixture's games. {cycles[0]}"
            yield MixtureWeights(
                f"mixture-{number}", "The mixture", weights + lag, run, members, cycles[1:]
            )
        if run.first_moves is not None:
            which, legal = "each legal first move", len(run.first_moves.names)
            if legal > _MOST_FIRST_MOVES:
                which = f"the {_MOST_FIRST_MOVES} likeliest of the {legal} legal first moves"
            caption = f"Each snapshot's probability for {which}.{lag}"
            yield OpeningMap(f"opening-{number}", "The opening move", caption, run, run.first_moves)


def _payoff_map(name: str, run: RunData, lag: str) -> PayoffMap:
    if run.meta_game and run.settings.get("psro"):
        payoffs = run.meta_game.measured_payoffs().numpy() * run.game.payoff_scale
        caption = "What each row wins a game from each column. Yellow is even."
        caption += " Hatched pairs had no need to play." * bool(np.isnan(payoffs).any())
        return SampledPayoffMap(name, "Payoffs", caption + lag, run, payoffs)
    caption = "Each row's score against each column: played at the dots, else predicted."
    return PayoffMap(name, "Payoffs", caption + lag, run)


def _differ_widely(runs: Sequence[RunData]) -> bool:
    lengths = [moves for run in runs if (moves := run.latest("global_step"))]
    return bool(lengths) and max(lengths) >= _LOG_SCALE_FROM * min(lengths)


def _limits(key: str, runs: Sequence[RunData]) -> tuple[float, float]:
    if key == "losses/entropy":
        return 0, np.log(max(run.game.num_actions for run in runs))
    if _SHARES.fullmatch(key):
        return 0, 1
    return 0 if _NEVER_NEGATIVE.fullmatch(key) else -np.inf, np.inf


def _check_logged(groups: Groups, metrics: Sequence[str]) -> None:
    rows = (row for runs in groups.values() for run in runs for row in run.metrics)
    logged = {key for row in rows for key, value in row.items() if isinstance(value, int | float)}
    for key in metrics:
        if key not in logged:
            ending = [name for name in sorted(logged) if name.endswith(f"/{key}")]
            hint = f" (did you mean {ending[0]}?)" if ending else suggestion(key, logged)
            raise InputError(f"no run has logged a number under {key!r}{hint}")


def curve_of(run: RunData, key: str) -> Curve:
    def margin(row: Metrics) -> float:
        sigma: Any = row.get("league/anchored_sigma", row.get("league/sigma", np.nan))
        return Z_95 * sigma if key == RATING else np.nan

    rows = [row for row in run.metrics if isinstance(row.get(key), int | float)]
    return Curve(*np.reshape([(r["global_step"], r[key], margin(r)) for r in rows], (-1, 3)).T)


def thin(curve: Curve, window: int) -> Curve:
    """Means of equally many neighbours, since a mean of more would look calmer."""
    points = len(curve.moves)
    if (window := min(window, points // FEWEST_POINTS)) < 2:
        return curve
    starts = np.minimum(np.arange(0, points, window), points - window)
    return Curve(*(part[starts[:, None] + np.arange(window)].mean(1) for part in curve[:3]))


def mean_curve(each: Iterable[Curve], *, of_one_length: bool = False) -> Curve:
    """At each point, the mean of those that cover it, with Student's interval across them."""
    curves = [curve for curve in each if len(curve.moves)]
    if len(curves) < 2:
        return curves[0] if curves else Curve(*np.empty((3, 0)))
    # Curves that all but share an end get exactly the same, or the mean would end on one of them.
    ends = [curve.moves[-1] for curve in curves]
    if of_one_length or min(ends) >= SAME_LENGTH * max(ends):
        curves = [_ending_at(max(ends), curve) for curve in curves]
    first = min(max(curve.moves[0] for curve in curves), min(ends))
    moves = np.array([first])
    for curve in sorted(curves, key=lambda curve: curve.moves[-1]):  # each adds what is its own
        moves = np.union1d(moves, curve.moves[curve.moves > moves.max(initial=-1)])
    values = np.array([np.interp(moves, c.moves, c.values, np.nan, np.nan) for c in curves])
    counts, means = np.isfinite(values).sum(0), np.nanmean(values, 0)
    with np.errstate(invalid="ignore"):  # one run has no interval
        variances = np.nansum((values - means) ** 2, 0) / (counts - 1)
    margins = special.stdtrit(counts - 1, 0.975) * np.sqrt(variances / counts)
    whole_until = min(curve.moves[-1] for curve in curves)
    return Curve(moves, means, margins, np.inf if whole_until == moves[-1] else whole_until)


def _ending_at(moves: float, curve: Curve) -> Curve:
    return curve._replace(moves=np.append(curve.moves[:-1], moves))


def _have_one_length(runs: Sequence[RunData]) -> bool:
    """Whether all have trained for the same time, in which they may make different moves."""
    times = {run.settings["max_seconds"] for run in runs}
    return len(times) == 1 and None not in times and all(run.finished for run in runs)


def _as_text(label: str) -> str:
    """A spreadsheet would take some names for formulas."""
    return f"'{label}" if label.startswith(("=", "+", "-", "@")) else label
