"""Starting or resuming a run, in one process or in several."""

import hashlib
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from c4ppo.agents.players.grammar import player_name
from c4ppo.support.compile_time import now
from c4ppo.support.errors import ChangedPartError, InputError
from c4ppo.support.ranks import Ranks, join_ranks
from c4ppo.support.settings import as_flags
from c4ppo.support.shell import pasteable
from c4ppo.support.storage import load_tree, save_tree, unpack_tree
from c4ppo.training.assembly import new_state, stored_state
from c4ppo.training.config import Config
from c4ppo.training.folder import CHECKPOINT_FILE, VIDEO_FILE, claim_folder
from c4ppo.training.interrupts import Interrupted, deferred_signals
from c4ppo.training.machine import in_force
from c4ppo.training.resume import given_settings, resumed_config
from c4ppo.training.run import Run
from c4ppo.training.state import TrainingState
from c4ppo.training.tracking import open_trackers
from c4ppo.training.video import check_can_save_video, save_video


@contextmanager
def open_run(asked: Config, *, check_code: bool = True) -> Iterator[Run]:
    """A trainer that opens its run again still has the same code, and needs no `check_code`."""
    opened = now()
    with ExitStack() as stack:
        ranks = _led_from_checkpoint(join_ranks(), asked)
        if ranks.leads:
            run = _lead(asked, ranks, stack, opened, check_code)
        else:
            run = _follow(asked, ranks, stack, opened)
        state = run.state
        stack.enter_context(closing(state.actor))
        run.signals = stack.enter_context(deferred_signals())
        run.checkpoint()  # a kill may have come between the checkpoint and its copies
        if ranks.leads:
            run.trackers = stack.enter_context(
                open_trackers(state.config, run.folder, state.run_id, state.clock.global_step)
            )
        try:
            yield run
        except BaseException:
            if ranks.count == 1:  # the other ranks may not be coming
                run.settle(final=True)
            raise
        run.settle(final=True)
        if state.is_finished and state.config.capture_video and ranks.leads:
            save_video(state.agent, run.folder / VIDEO_FILE)
        if run.signals and not state.is_finished:
            raise Interrupted(run.signals[0])


def _lead(asked: Config, ranks: Ranks, stack: ExitStack, opened: float, check_code: bool) -> Run:
    """Open the folder, and tell the other ranks how that went. They need not see its disk."""
    try:
        if _checkpoint_to_resume(asked):
            folder, state = _resume(asked, ranks, stack, check_code)
        else:
            folder, state = _begin(asked, ranks, stack)
        if state.config.capture_video:
            check_can_save_video(folder / VIDEO_FILE)
        run = Run(folder, state, opened)
    except Exception as error:
        is_plain = isinstance(error, InputError | OSError)  # a user's own may not be picklable
        ranks.from_leader(error if is_plain else InputError(f"rank 0 failed: {error!r}"))
        raise
    if ranks.count > 1:
        ranks.from_leader((folder, (folder / CHECKPOINT_FILE).read_bytes()))
    if summary := state.env.game.summary:
        logging.getLogger("c4ppo").info(summary)
    return run


def _follow(asked: Config, ranks: Ranks, stack: ExitStack, opened: float) -> Run:
    news: Any = ranks.from_leader(None)
    if isinstance(news, Exception):
        raise news
    folder, checkpoint = news[0], unpack_tree("checkpoint", news[1])
    with warnings.catch_warnings(action="ignore"):  # rank 0 has given them
        config = stack.enter_context(in_force(resumed_config(checkpoint, asked), is_new=False))
    return Run(folder, stored_state(checkpoint, config, ranks), opened)


def _begin(asked: Config, ranks: Ranks, stack: ExitStack) -> tuple[Path, TrainingState]:
    """The folder is made only once the settings have worked."""
    config = stack.enter_context(in_force(Config(**given_settings(asked))))
    state = new_state(config, ranks, partial(_say_what_was_chosen, asked, config))
    folder = stack.enter_context(claim_folder(asked, fresh=True))
    # First of all files, so that a folder with any of the others can be resumed.
    save_tree(folder / CHECKPOINT_FILE, "checkpoint", state.to_tree([state.of_this_rank()]))
    return folder, state


def _resume(
    asked: Config, ranks: Ranks, stack: ExitStack, check_code: bool
) -> tuple[Path, TrainingState]:
    folder = stack.enter_context(claim_folder(asked, fresh=False))
    checkpoint = load_tree(folder / CHECKPOINT_FILE, "checkpoint")
    config = stack.enter_context(in_force(resumed_config(checkpoint, asked), is_new=False))
    try:
        state = stored_state(checkpoint, config, ranks, check_code=check_code)
    except ChangedPartError as change:
        raise InputError(
            f"{change}. Undo the change to resume. To go on from these weights in a new run, give "
            f"another --run-dir, and --initial-weights {pasteable(player_name(folder))} in place "
            "of --resume"
        ) from None
    if (before := len(checkpoint["games"])) != ranks.count and state.clock.updates:
        warnings.warn(
            f"this run had {before} processes, and goes on with {ranks.count}", stacklevel=1
        )
    return folder, state


def _say_what_was_chosen(asked: Config, config: Config) -> None:
    chosen = asked.chosen(config.network)
    if asked.network is None and not asked.initial_weights:
        chosen = {"network": config.network} | chosen
    if chosen and not config.game.has_columns:
        flags = pasteable(*as_flags({name: getattr(config, name) for name in chosen}))
        logging.getLogger("c4ppo").info(f"Chosen for {config.game.name}: {flags}")


def _checkpoint_to_resume(asked: Config) -> Path | None:
    path = asked.run_dir / CHECKPOINT_FILE if asked.resume and asked.run_dir else None
    return path if path and path.is_file() else None


def _led_from_checkpoint(ranks: Ranks, asked: Config) -> Ranks:
    """After a restart, torchrun may give rank 0 to another machine than the one with the run."""
    if ranks.count == 1:
        return ranks
    path = _checkpoint_to_resume(asked)
    found = ranks.gather(hashlib.sha256(path.read_bytes()).digest() if path else None)
    if len(set(found) - {None}) > 1:
        raise InputError("the machines' run folders hold different checkpoints: keep only one")
    return ranks.led_by(next((rank for rank, digest in enumerate(found) if digest), 0))
