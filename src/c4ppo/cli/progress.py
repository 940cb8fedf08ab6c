"""A training run behind a progress bar."""

import sys

from tqdm import tqdm

from c4ppo.cli.output import command_line, note
from c4ppo.run.config import Config
from c4ppo.run.loop import training_loop
from c4ppo.run.open_run import Run, open_run

_BAR = "{percentage:3.0f}%|{bar}| {remaining} left{postfix}"
_SHOWN = {
    "charts/SPS": "{:,} moves/s",
    "league/rating": "rating {:.0f}",
    "eval/mistake_rate": "{:.1%} mistakes",
}


def train_with_progress(config: Config) -> Run:
    with open_run(config) as run:
        clock, config = run.state.clock, run.state.config
        latest: dict[str, float] = {}
        resuming = f"Resuming at {clock.global_step:,} moves" if clock.updates else "Training"
        if leads := run.state.ranks.leads:
            note(f"{resuming} in {run.folder}")
        bar = tqdm(
            disable=not leads,
            total=1,
            initial=clock.progress(config),
            bar_format=_BAR,
            smoothing=0,
            miniters=0,
            mininterval=0.2 if sys.stderr.isatty() else 10,
            dynamic_ncols=True,
        )
        try:
            with bar:
                for metrics in training_loop(run):
                    latest |= {key: metrics[key] for key in _SHOWN if key in metrics}
                    shown = ", ".join(_SHOWN[key].format(value) for key, value in latest.items())
                    bar.set_postfix_str(shown, refresh=False)
                    bar.update(clock.progress(config) - bar.n)
        except KeyboardInterrupt:
            if leads:
                again = command_line("train", "--run-dir", run.folder, "--resume")
                if run.state.ranks.count > 1:
                    again = f"the same torchrun command, with --run-dir {run.folder} --resume"
                note(f"Stopped. To go on: {again}")
            raise
    return run
