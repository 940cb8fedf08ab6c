"""A run's progress bar, for the command and for those who ask `train` for it."""

import sys
from collections.abc import Iterable

from c4ppo.training.metrics import Metrics
from c4ppo.training.run import Run

_BAR = "{percentage:3.0f}%|{bar}| {remaining} left{postfix}"
_SHOWN = {
    "charts/SPS": "{:,} moves/s",
    "league/rating": "rating {:.0f}",
    "eval/mistake_rate": "{:.1%} mistakes",
    "eval/exploitability": "exploitability {:.3f}",
    "eval/mixture_exploitability": "the mixture's {:.3f}",
    "walk/lost_positions": "{:,} lost positions",
}


def follow_with_bar(run: Run, updates: Iterable[Metrics]) -> None:
    """Go through a run's updates. The bar is a widget in a notebook, and else on standard error."""
    from tqdm.auto import tqdm  # in a notebook, this loads the widgets

    clock, config = run.state.clock, run.state.config
    is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    latest: dict[str, float] = {}
    with tqdm(
        disable=not run.state.ranks.leads,
        total=1,
        initial=clock.progress(config),
        bar_format=_BAR,
        smoothing=0,
        miniters=0,
        mininterval=0.2 if is_watched else 10,
        dynamic_ncols=True,
    ) as bar:
        for metrics in updates:
            latest |= {key: metrics[key] for key in _SHOWN if key in metrics}
            shown = ", ".join(_SHOWN[key].format(value) for key, value in latest.items())
            bar.set_postfix_str(shown, refresh=False)
            bar.update(clock.progress(config) - bar.n)
        bar.update(1 - bar.n)  # a run may reach its goal before its length is used up
