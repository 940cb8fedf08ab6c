"""`write_report`: what `c4ppo report` writes."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from c4ppo.agents.own_networks import Networks
from c4ppo.apps.report.runs import grouped_by, load_groups, split_by_game
from c4ppo.apps.report.sweeps import curves_of, read_results
from c4ppo.support.files import FIGURE_MARK, check_can_write, user_path, write_atomically
from c4ppo.training.folder import REPORT_FILE, check_distinct
from c4ppo.training.metrics_file import RunPath

_MARK = b'<meta name="generator" content="c4ppo">'

Runs = RunPath | Iterable[RunPath]


def write_report(
    runs: Runs | Mapping[str, Runs],
    path: str | PathLike[str] | None = None,
    *,
    group_by: str | Iterable[str] = (),
    metrics: str | Iterable[str] = (),
    figures: str | PathLike[str] | None = None,
    network: Networks = None,
) -> list[Path]:
    """Draw runs on one HTML page, and return the files that were written, the page first.

    Args:
        runs: Folders of runs or of sweeps; or a dict of runs, of which each entry gets one curve.
        path: By default `report.html`, in the run's folder if there is one run.
        group_by: Settings. Runs that share their values get one curve: the mean, with its interval.
        metrics: More metrics to draw, such as your own.
        figures: A folder for each figure as PDF, and for its data as CSV.
        network: Your own network. Only the chart of the opening move needs it.
    """
    # Matplotlib is slow to import.
    from c4ppo.apps.report import drawing, page
    from c4ppo.apps.report.charts import make_charts

    if isinstance(runs, Mapping):
        folders = {str(label): [*map(user_path, _several(group))] for label, group in runs.items()}
        paths = [folder for group in folders.values() for folder in group]
    else:
        check_distinct(paths := [*map(user_path, _several(runs))])
        folders = curves_of(paths)
    homes = dict.fromkeys([*paths, *(path.parent for path in paths if len(paths) > 1)])
    sweeps = {home: found for home in homes if (found := read_results(home)).variants}
    groups = load_groups(folders, network, sweeps)
    if group_by:
        settings = [name for text in _several(group_by) for name in text.split(",")]
        groups = grouped_by([run for group in groups.values() for run in group], settings)
    groups = split_by_game(groups)
    out = user_path(path) if path else (paths[0] if len(paths) == 1 else Path()) / REPORT_FILE
    check_can_write(out, "a report", _MARK)
    of_sweeps = [metric for p in paths for metric in read_results(p).metrics]
    charts = make_charts(groups, [*_several(metrics), *of_sweeps])
    files = {out: page.render(groups, charts, sweeps).encode()}
    if figures:
        (folder := user_path(figures)).mkdir(parents=True, exist_ok=True)
        for chart in charts:
            pdf, csv = (folder / f"{chart.name}.{suffix}" for suffix in ("pdf", "csv"))
            files[pdf], files[csv] = drawing.as_pdf(chart), chart.as_csv().encode()
            check_can_write(pdf, "c4ppo's figure", FIGURE_MARK.encode())
            check_can_write(csv, "a figure's data", files[csv].splitlines()[0])
    for file, content in files.items():
        write_atomically(file, content)
    return list(files)


def _several(one_or_more: Any) -> list[Any]:
    return [one_or_more] if isinstance(one_or_more, str | PathLike) else list(one_or_more or ())
