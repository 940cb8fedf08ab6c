"""Draw runs' curves, ratings and settings on one page that works offline."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from c4ppo.cli.output import print_written
from c4ppo.cli.parsing import Parser
from c4ppo.files import FIGURE_MARK, check_can_write, write_atomically
from c4ppo.report.charts import make_charts
from c4ppo.report.runs import load_groups
from c4ppo.run.folder import REPORT_FILE

_MARK = b'<meta name="generator" content="c4ppo">'


def add_arguments(parser: Parser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run folder")
    parser.add_argument(
        "--group-by", metavar="SETTING", help="draw the mean of the runs that share its value"
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help=f"default: {REPORT_FILE}, in the run's folder if there is one run",
    )
    parser.add_argument(
        "--figures", type=Path, metavar="DIR", help="save each figure as PDF, and its data as CSV"
    )


def run(args: argparse.Namespace) -> None:
    home = args.runs[0] if len(args.runs) == 1 else Path()
    written = write_report(args.runs, args.out or home / REPORT_FILE, args.group_by, args.figures)
    print_written(written, as_json=args.json)


def write_report(
    runs: Sequence[Path], out: Path, group_by: str | None = None, figures: Path | None = None
) -> list[Path]:
    from c4ppo.report import drawing, page  # matplotlib is slow to import

    groups = load_groups(runs, group_by)
    check_can_write(out, "a report", _MARK)
    charts = make_charts(groups)
    files = {out: page.render(groups, charts).encode()}
    if figures:
        figures.mkdir(parents=True, exist_ok=True)
        for chart in charts:
            pdf, csv = (figures / f"{chart.name}.{suffix}" for suffix in ("pdf", "csv"))
            files[pdf], files[csv] = drawing.as_pdf(chart), chart.as_csv().encode()
            check_can_write(pdf, "c4ppo's figure", FIGURE_MARK.encode())
            check_can_write(csv, "a figure's data", files[csv].splitlines()[0])
    for path, content in files.items():
        write_atomically(path, content)
    return list(files)
