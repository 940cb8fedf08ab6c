"""Charts as SVG, for the page, and as PDF, for a paper."""

import io
from collections.abc import Sequence
from colorsys import hsv_to_rgb
from textwrap import shorten
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Colormap, Normalize, to_hex
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from c4ppo.apps.report.charts import (
    Chart,
    Curves,
    MixtureWeights,
    OpeningMap,
    PayoffMap,
    SampledPayoffMap,
    Walks,
)
from c4ppo.apps.report.fonts import fonts_for
from c4ppo.apps.report.mixtures import heaviest_first
from c4ppo.apps.report.proofs import COMPLETE, LOST, walks_in
from c4ppo.apps.report.ticks import WholeLabels
from c4ppo.support.files import FIGURE_MARK
from c4ppo.training.metrics import Metrics

_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # which publishers ask for
    "text.parse_math": False,  # a run's name may have a $ in it
}
_COUNT = EngFormatter(sep="")
_GAMMA, _LUMINANCES, _MOST_NAMED_MEMBERS = 2.2, np.array([0.2126, 0.7152, 0.0722]), 16
_FEW_POINTS, _LEAST_LOG_SPAN, _LINE_HEIGHT = 40, 6, 0.06


def colour(index: int) -> str:
    """Ten strong colours, and then hues a golden angle apart, so that none comes twice."""
    if index < 10:
        return to_hex(matplotlib.colormaps["tab10"](index))
    # With a middling luminance, it shows on a light page and on a dark one.
    hue = np.array(hsv_to_rgb(index * 0.381966 % 1, 0.6 + index % 2 * 0.35, 1)) ** _GAMMA
    luminance, wanted = hue @ _LUMINANCES, 0.18 + index % 3 * 0.06
    whitened = 1 - (1 - hue) * (1 - wanted) / (1 - luminance)
    red, green, blue = (whitened if luminance < wanted else hue * wanted / luminance) ** (
        1 / _GAMMA
    )
    return to_hex((red, green, blue))


def as_svg(chart: Chart) -> str:
    """A chart for the page. It has no legend, and so no text of the user's."""
    with matplotlib.rc_context(_STYLE):
        nothing = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure = _laid_out(_draw(chart))
        figure.savefig(svg := io.StringIO(), format="svg", metadata=nothing, transparent=True)
    # The axes take the page's ink, which may be light.
    return "<svg" + svg.getvalue().partition("<svg")[2].replace("#000000", "currentColor")


def as_pdf(chart: Chart) -> bytes:
    families, escapes = fonts_for([chart.title, *chart.legend])
    with matplotlib.rc_context(_STYLE | {"font.family": families}):
        figure = _draw(chart)
        axes = figure.axes[0]
        axes.set_title(chart.title.translate(escapes))
        if chart.legend:
            keys = {
                text.translate(escapes): Line2D([], [], color=colour(index))
                for text, index in chart.legend.items()
            }
            place: Any = {"loc": "upper left", "bbox_to_anchor": (0, 0)}
            figure.legend(keys.values(), keys, fontsize="small", frameon=False, **place)
        _laid_out(figure).savefig(
            pdf := io.BytesIO(),
            format="pdf",
            bbox_inches="tight",
            metadata={"Creator": FIGURE_MARK},
        )
    return pdf.getvalue()


def _laid_out(figure: Figure) -> Figure:
    """With its layout fixed. Otherwise saving would first draw all of it once more."""
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)
    return figure


def _draw(chart: Chart) -> Figure:
    figure = Figure(figsize=(4.4, 2.9), layout="constrained")
    axes = figure.add_subplot()
    match chart:
        case Curves():
            _draw_curves(axes, chart)
        case Walks():
            _draw_all_walks(axes, chart)
        case SampledPayoffMap(run=run, payoffs=payoffs):
            colours = matplotlib.colormaps["RdYlBu"].with_extremes(bad="none")
            behind: Any = {"fill": False, "hatch": "xxxx", "color": "grey", "lw": 0, "zorder": -1}
            axes.add_patch(Rectangle((0, 0), 1, 1, transform=axes.transAxes, **behind))
            largest = np.nanmax(abs(payoffs)) or 1
            _draw_map(axes, payoffs, colours, run.steps, (-largest, largest))
            _label_pairs(axes, run.steps)
        case PayoffMap(run=run):
            _draw_map(axes, run.scores.numpy(), "RdBu", run.steps)
            size = min(3, 60 / len(run.steps))
            axes.plot(*run.games.numpy().nonzero(), ".", color="#111", markersize=size)
            _label_pairs(axes, run.steps)
        case MixtureWeights(members=members):
            _draw_members(axes, members)
        case OpeningMap(run=run):
            names, policies = chart.drawn()
            _draw_map(axes, policies.T, "Blues", run.steps, largest_share=policies.max())
            axes.set(xlabel="snapshot, by its moves of training", ylabel="first move")
            labels = [shorten(name, 24, placeholder="…") for name in names]
            axes.set_yticks(range(len(names)), labels, size=9 if len(names) <= 12 else 7)
    return figure


def _draw_members(axes: Axes, members: Sequence[tuple[int, float]]) -> None:
    """From the heaviest down. The lightest of a large mixture share a bar."""
    bars = heaviest_first(members)
    if len(rest := bars[_MOST_NAMED_MEMBERS - 1 :]) > 1:
        bars[-len(rest) :] = [(f"{len(rest)} others", sum(weight for _, weight in rest))]
    axes.barh([name for name, _ in bars], [weight for _, weight in bars], color=colour(0))
    axes.set(xlabel="weight", ylim=(len(bars) - 0.4, -0.6))
    axes.tick_params("y", labelsize=9 if len(bars) <= 12 else 7)
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_curves(axes: Axes, chart: Curves) -> None:
    for index, curve in enumerate(chart.thinned.values()):
        moves, values = curve.moves, curve.values
        style: Any = {"color": colour(index), "marker": "." * (len(moves) <= _FEW_POINTS)}
        whole, rest = moves <= curve.whole_until, moves >= curve.whole_until
        axes.plot(moves[whole], values[whole], linewidth=1.3, **style)
        axes.plot(moves[rest], values[rest], linewidth=1, linestyle="--", **style)
        axes.fill_between(moves, *chart.band(curve), color=colour(index), alpha=0.2, linewidth=0)
    for _, level in chart.levels:
        axes.axhline(level, color="grey", linewidth=0.7, linestyle=":")
    moves = np.concatenate([curve.moves for curve in chart.thinned.values()])
    _set_moves_axis(axes, moves, log_scale=chart.log_scale)
    is_percent = chart.name.startswith(("mistake_rate", "dominant_rate"))
    if is_percent:
        axes.set_ylim(0)
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    axes.yaxis.set_major_formatter(WholeLabels(is_percent))
    axes.grid(alpha=0.25)
    _label_levels(axes, chart.levels)


def _draw_all_walks(axes: Axes, chart: Walks) -> None:
    every = []
    for index, runs in enumerate(chart.groups.values()):
        for run in runs:
            draw_walks(axes, walks := walks_in(run.metrics), colour(index))
            every += walks
    moves = np.array([walk["global_step"] for walk in every])
    _set_moves_axis(axes, moves, log_scale=chart.log_scale)
    set_counts_axis(axes, max(walk[LOST] for walk in every))
    axes.grid(alpha=0.25)


def draw_walks(axes: Axes, walks: Sequence[Metrics], ink: str) -> None:
    """One run's lost positions: a dot for a count, and a hollow triangle for a lower bound."""
    moves, lost = (np.array([walk[key] for walk in walks]) for key in ("global_step", LOST))
    is_whole = np.array([walk[COMPLETE] for walk in walks], dtype=bool)
    axes.plot(moves, lost, color=ink, linewidth=0.7, alpha=0.5)
    style: Any = {"color": ink, "markersize": 4, "markeredgewidth": 0.8}
    axes.plot(moves[is_whole], lost[is_whole], "o", **style)
    axes.plot(moves[~is_whole], lost[~is_whole], "^", markerfacecolor="none", **style)


def set_counts_axis(axes: Axes, largest: int) -> None:
    """A log scale that also has 0, since a proof goes from thousands of losses to none."""
    digits = len(str(largest))
    axes.set_yscale("symlog", linthresh=1, linscale=0.6)
    axes.set_yticks([0, *(10**power for power in range(digits + 1))])
    axes.set_ylim(-0.3, 1.3 * 10**digits)
    axes.yaxis.set_major_formatter(WholeLabels())


def _set_moves_axis(axes: Axes, moves: np.ndarray, *, log_scale: bool) -> None:
    moves = moves[moves > 0]
    span = moves.max() / moves.min() if len(moves) else 1
    if log_scale and span >= _LEAST_LOG_SPAN:
        axes.set_xscale("log", nonpositive="mask")
        axes.set(xlabel="moves, on a log scale", xlim=0.8 * moves.min())
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 200 else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set(xlabel="moves", xlim=0)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter(WholeLabels())


def _label_levels(axes: Axes, levels: Sequence[tuple[str, float]]) -> None:
    """Beside the axes, where no curve is, and pushed apart where they would overlap."""
    (low, high), ceiling = axes.get_ylim(), 1 + _LINE_HEIGHT / 2
    for name, level in sorted(levels, key=lambda pair: -pair[1]):
        ceiling = min(ceiling - _LINE_HEIGHT, height := (level - low) / (high - low))
        leader = {"arrowstyle": "-", "color": "grey", "linewidth": 0.5, "relpos": (0, 0.5)}
        style: Any = {"va": "center", "size": 8, "arrowprops": leader | {"shrinkB": 0}}
        axes.annotate(name, (1, height), (1.04, ceiling), "axes fraction", **style)


def _draw_map(
    axes: Axes,
    values: np.ndarray,
    colours: str | Colormap,
    steps: Sequence[int],
    limits: tuple[float, float] | None = None,
    largest_share: float = 1.0,
) -> None:
    """Without `limits`, the values are shares."""
    scale = Normalize(*limits or (0, largest_share))
    image = axes.imshow(values, colours, scale, origin="lower", aspect="auto", interpolation="none")
    labels = None if limits else PercentFormatter(1)
    axes.figure.colorbar(image, format=labels, fraction=0.13, pad=0.03)
    _label_snapshots(axes.xaxis, steps)


def _label_pairs(axes: Axes, steps: Sequence[int]) -> None:
    axes.set(xlabel="opponent, by its moves of training", ylabel="snapshot")
    _label_snapshots(axes.yaxis, steps)


def _label_snapshots(axis: Axis, steps: Sequence[int]) -> None:
    shown = range(len(steps) - 1, -1, -(len(steps) // 6 + 1))
    axis.set_ticks(shown, [_COUNT(float(f"{steps[index]:.2g}")) for index in shown])
