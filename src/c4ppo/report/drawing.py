"""Charts as SVG, for the page, and as PDF, for a paper."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from c4ppo.files import FIGURE_MARK
from c4ppo.report.charts import Chart, Curves, OpeningMap, PayoffMap

_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # which publishers ask for
    "text.parse_math": False,  # a run's name may have a $ in it
}
_COUNT = EngFormatter(sep="")
_FEW_POINTS = 40


def colour(index: int) -> str:
    """Ten strong colours, and then their pale twins."""
    return to_hex(matplotlib.colormaps["tab20"](2 * index % 20 + index // 10 % 2))


def as_svg(chart: Chart) -> str:
    """A chart for the page. It has no legend, and so no text of the user's."""
    with matplotlib.rc_context(_STYLE):
        nothing = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        _draw(chart).savefig(svg := io.StringIO(), format="svg", metadata=nothing)
    return "<svg" + svg.getvalue().partition("<svg")[2]


def as_pdf(chart: Chart) -> bytes:
    with matplotlib.rc_context(_STYLE):
        figure = _draw(chart)
        axes = figure.axes[0]
        axes.set_title(chart.title)
        if isinstance(chart, Curves):
            axes.legend(axes.lines, chart.curves, fontsize="small")
        figure.savefig(
            pdf := io.BytesIO(),
            format="pdf",
            bbox_inches="tight",
            metadata={"Creator": FIGURE_MARK},
        )
    return pdf.getvalue()


def _draw(chart: Chart) -> Figure:
    figure = Figure(figsize=(4.4, 2.9))
    axes = figure.add_axes((0.15, 0.16, 0.81, 0.8))
    match chart:
        case Curves():
            _draw_curves(axes, chart)
        case PayoffMap(run=run):
            _draw_map(axes, run.scores.numpy(), "RdBu", list(run.ratings))
            size = min(3, 60 / len(run.ratings))
            axes.plot(*run.games.numpy().nonzero(), ".", color="black", markersize=size)
            axes.set(xlabel="opponent, by its moves of training", ylabel="snapshot")
            _label_snapshots(axes.yaxis, list(run.ratings))
        case OpeningMap(run=run, policies=policies):
            _draw_map(axes, policies.T, "Blues", list(run.ratings))
            axes.set(xlabel="snapshot, by its moves of training", ylabel="first move")
            axes.yaxis.set_major_locator(MaxNLocator(9, integer=True))
            axes.yaxis.set_major_formatter(lambda index, _: f"{index + 1:.0f}")
    return figure


def _draw_curves(axes: Axes, chart: Curves) -> None:
    for index, (moves, values, margins) in enumerate(chart.curves.values()):
        marker = "." if len(moves) <= _FEW_POINTS else ""
        axes.plot(moves, values, color=colour(index), linewidth=1.3, marker=marker)
        band = values - margins, values + margins
        axes.fill_between(moves, *band, color=colour(index), alpha=0.2, linewidth=0)
    axes.set(xlabel="moves", xlim=0)
    axes.xaxis.set_major_formatter(_COUNT)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.grid(alpha=0.25)
    if chart.name in ("mistake_rate", "dominant_rate"):
        axes.set_ylim(0)
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _draw_map(axes: Axes, shares: np.ndarray, colours: str, steps: Sequence[int]) -> None:
    image = axes.imshow(
        shares, colours, vmin=0, vmax=1, origin="lower", aspect="auto", interpolation="none"
    )
    axes.figure.colorbar(image, format=PercentFormatter(1), fraction=0.13, pad=0.03)
    _label_snapshots(axes.xaxis, steps)


def _label_snapshots(axis: Axis, steps: Sequence[int]) -> None:
    shown = range(len(steps) - 1, -1, -(len(steps) // 6 + 1))
    axis.set_ticks(shown, [_COUNT(float(f"{steps[index]:.2g}")) for index in shown])
