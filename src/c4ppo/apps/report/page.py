"""The report's page."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader

from c4ppo.apps.report import drawing
from c4ppo.apps.report.charts import (
    SAME_LENGTH,
    Chart,
    Curves,
    MixtureWeights,
    OpeningMap,
    PayoffMap,
    Walks,
)
from c4ppo.apps.report.headlines import comparisons, headings_for, headlines, verdicts
from c4ppo.apps.report.runs import Groups, RunData, written
from c4ppo.apps.report.scales import rating_misleads
from c4ppo.apps.report.sweeps import Results, note_on_games
from c4ppo.support.files import printable


def render(groups: Groups, charts: Sequence[Chart], sweeps: dict[Path, Results]) -> str:
    runs = [run for group in groups.values() for run in group]
    names = dict.fromkeys(name for run in runs for name in run.settings)
    settings = {name: [written(run.settings.get(name)) for run in runs] for name in names}
    curves = [chart for chart in charts if isinstance(chart, Curves | Walks)]
    templates = Environment(loader=PackageLoader("c4ppo.apps.report", ""), autoescape=True)
    return templates.get_template("page.html").render(
        groups=groups,
        runs=runs,
        curves=curves,
        maps=[
            chart
            for kind in (MixtureWeights, PayoffMap, OpeningMap)
            for chart in charts
            if isinstance(chart, kind)
        ],
        runs_in_detail=sum(isinstance(chart, PayoffMap) for chart in charts),
        differing={name: values for name, values in settings.items() if len(set(values)) > 1},
        shared={name: values[0] for name, values in settings.items() if len(set(values)) == 1},
        uneven=[label for label, group in groups.items() if _differ_in_length(group)],
        sweeps={printable(folder): results for folder, results in sweeps.items()},
        notes_on_games={printable(f): note_on_games(f, results) for f, results in sweeps.items()},
        written_at=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M:%S %Z"),
        headings=headings_for(runs),
        headlines=headlines,
        comparisons=comparisons(runs),
        verdicts=verdicts(runs),
        omits_ratings=any(rating_misleads(run.game, run.metrics) for run in runs),
        colour=drawing.colour,
        svg=drawing.as_svg,
    )


def _differ_in_length(runs: Sequence[RunData]) -> bool:
    lengths = [run.latest("global_step") or 0 for run in runs]
    return min(lengths) < SAME_LENGTH * max(lengths)
