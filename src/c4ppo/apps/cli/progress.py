"""A training run behind a progress bar."""

from c4ppo.apps.cli.output import command_line, note
from c4ppo.league.settings import PLAYER_SETTINGS
from c4ppo.support.own_code import is_reference
from c4ppo.support.settings import OWN_CODE, as_flags
from c4ppo.support.shell import pasteable
from c4ppo.training.config import Config
from c4ppo.training.progress import follow_with_bar
from c4ppo.training.trainer import Trainer


def train_with_progress(config: Config) -> Trainer:
    with Trainer(config) as trainer:
        run = trainer.run
        clock = run.state.clock
        resuming = f"Resuming at {clock.global_step:,} moves" if clock.updates else "Training"
        if leads := run.state.ranks.leads:
            note(f"{resuming} in {run.folder}")
        try:
            follow_with_bar(run, trainer)
        except KeyboardInterrupt:
            if leads:
                again = command_line(
                    "train", "--run-dir", run.folder, "--resume", *_own_code_flags(trainer)
                )
                if run.state.ranks.count > 1:
                    flags = pasteable("--run-dir", run.folder, "--resume")
                    again = f"the same torchrun command, with {flags}"
                note(f"Stopped. To go on: {again}")
            raise
    return trainer


def _own_code_flags(trainer: Trainer) -> list[str]:
    """The flags that a resume needs again, since files hold no code."""
    state = trainer.run.state
    settings = state.config.to_plain()
    own = [name for name in sorted(Config.names_with(OWN_CODE)) if is_reference(settings[name])]
    own += [
        name for name in (*PLAYER_SETTINGS, "teacher") if state.parts.players and settings[name]
    ]
    return as_flags({name: settings[name] for name in own})
