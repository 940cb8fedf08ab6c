"""Writing a run's checkpoint and its copies, and checking on a resume that they belong together."""

from pathlib import Path
from typing import Any

from c4ppo.agents.weights_files import ARCHIVE_FILE, WEIGHTS_FILE
from c4ppo.support.errors import InputError
from c4ppo.support.files import write_atomically
from c4ppo.support.storage import StateDict, checksum, load_tree, pack_tree
from c4ppo.training.folder import CHECKPOINT_FILE

_FILE_OF_KIND = {"weights": WEIGHTS_FILE, "archive": ARCHIVE_FILE}


def _copies(checkpoint: StateDict) -> dict[str, StateDict]:
    """The parts of a checkpoint that are also files of their own, for readers."""
    return {"weights": checkpoint["agent"], "archive": checkpoint["league"]["archive"]}


def check_copies(folder: Path, checkpoint: StateDict) -> dict[str, str]:
    """Refuse weights or an archive that are not this checkpoint's: a resume would replace them.

    Returns:
        The checksums of those that are there.
    """
    present = {}
    for kind, part in _copies(checkpoint).items():
        path = folder / _FILE_OF_KIND[kind]
        try:
            copy: Any = load_tree(path, kind)
        except InputError:  # it is missing or damaged, so nothing is lost by writing it
            continue
        # A kill may have come between the checkpoint and its copies.
        present[kind] = copy.stored_checksum or checksum(copy)
        if checksum(copy) != checksum(part) and present[kind] != checkpoint["replaces"].get(kind):
            raise InputError(
                f"{path} is not from the checkpoint beside it, and a resume would replace it: "
                "move away the one that does not belong here"
            )
    return present


def write_checkpoint(folder: Path, checkpoint: StateDict, present: dict[str, str]) -> None:
    """Write the checkpoint, and then its copies. `present` keeps their checksums on the disk."""
    content = pack_tree("checkpoint", checkpoint | {"replaces": present})
    write_atomically(folder / CHECKPOINT_FILE, content)
    for kind, part in _copies(checkpoint).items():
        write_atomically(folder / _FILE_OF_KIND[kind], pack_tree(kind, part))
        present[kind] = checksum(part)
