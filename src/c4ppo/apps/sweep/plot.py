"""One metric of an experiment, with a thin line for each seed and a thick one for their mean."""

import io

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from c4ppo.apps.report.drawing import colour, draw_walks, set_counts_axis
from c4ppo.apps.report.proofs import LOST, walks_in
from c4ppo.apps.report.scales import value_in
from c4ppo.apps.report.ticks import WholeLabels
from c4ppo.apps.sweep.experiment import Experiment, Trial
from c4ppo.apps.sweep.measures import until_stop
from c4ppo.support.files import FIGURE_MARK
from c4ppo.training.metrics import Metrics
from c4ppo.training.metrics_file import read_metrics


@rc_context({"text.parse_math": False})  # a variant's name may have a $ in it
def plot_png(experiment: Experiment, curve: str, trials: list[Trial]) -> bytes:
    figure = draw_panels(experiment, curve, trials)
    figure.savefig(png := io.BytesIO(), format="png", dpi=120, metadata={"Software": FIGURE_MARK})
    return png.getvalue()


def draw_panels(experiment: Experiment, curve: str, trials: list[Trial]) -> Figure:
    panels = experiment.panels
    figure = Figure(figsize=(3.5 + 2.8 * len(panels), 3.6), layout="constrained")
    is_on_one_scale = "exploitability" not in curve  # that is in each game's own units
    all_axes = figure.subplots(1, len(panels), sharey=is_on_one_scale, squeeze=False)[0]
    logged = {t.folder: until_stop(experiment, read_metrics(t.folder)) for t in trials}
    for axes, panel in zip(all_axes, panels, strict=True):
        for index, variant in enumerate(experiment.variants):
            seeds = [logged[t.folder] for t in trials if (t.panel, t.variant) == (panel, variant)]
            if curve == LOST:  # some are lower bounds, so they have no mean
                for rows in seeds:
                    draw_walks(axes, walks_in(rows), colour(index))
            else:
                _draw_seeds(axes, seeds, curve, colour(index))
        axes.set(title=panel, xlabel="moves")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.xaxis.set_major_formatter(WholeLabels())
        axes.yaxis.set_major_formatter(
            WholeLabels(curve.endswith("_rate") and "learning" not in curve)
        )
        axes.grid(alpha=0.3)
    # Only now, since setting the limits of one panel fixes those of all.
    if curve == LOST:
        walks = [walk for rows in logged.values() for walk in walks_in(rows)]
        set_counts_axis(all_axes[0], max(walk[LOST] for walk in walks))
    label = "lost positions (a triangle: at least)" if curve == LOST else curve
    all_axes[0].set(ylabel=label)
    for axes in all_axes:
        axes.set(ylim=experiment.curve_limits)
    keys = [Line2D([], [], color=colour(index)) for index in range(len(experiment.variants))]
    figure.legend(keys, list(experiment.variants), loc="outside right center")
    return figure


def _draw_seeds(axes: Axes, seeds: list[list[Metrics]], curve: str, ink: str) -> None:
    """A run's own line ends where it stopped. In the mean, it keeps its last value."""
    points = [
        [(row["global_step"], v) for row in rows if (v := value_in(row, curve)) is not None]
        for rows in seeds
    ]
    runs: list[np.ndarray] = [np.transpose(run) for run in points if run]
    for run in runs:
        axes.plot(*run, color=ink, alpha=0.25, linewidth=0.7)
    if runs:
        steps = max((run[0] for run in runs), key=max)
        lines = np.array([np.interp(steps, run[0], run[1]) for run in runs])
        axes.plot(steps, lines.mean(0), color=ink)
