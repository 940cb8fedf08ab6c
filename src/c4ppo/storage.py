"""Versioned files, written atomically and read without running code.

Weights, archives and checkpoints share one container: a safetensors file whose metadata holds
a JSON tree, in which `{"$tensor": key}` stands for a tensor. See docs/formats.md.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from c4ppo.errors import InputError

Tree = dict[str, Any]
"""JSON data with tensors among its leaves."""

VERSIONS = {"weights": 1, "archive": 1, "checkpoint": 1, "config": 1, "metrics": 1, "games": 1}
FIGURE_MARK = "Drawn by c4ppo"
"""A figure's creator, in its metadata."""
MAX_TEXT_BYTES = 256 * 2**20


def check_version(kind: str, version: object, source: object) -> None:
    if type(version) is not int or version < 1:
        raise InputError(f"{source} has no valid format version, so it is not c4ppo's {kind} file")
    if version > VERSIONS[kind]:
        raise InputError(
            f"{source} is in a newer {kind} format (version {version}; this c4ppo reads up to "
            f"{VERSIONS[kind]}). Upgrade c4ppo to open it"
        )


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Unlike pathlib, this leaves an unknown `~name` alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def locate(file_or_folder: str | os.PathLike[str], name: str) -> Path:
    """The file itself, or the one of this name in the folder."""
    path = user_path(file_or_folder)
    return path / name if path.is_dir() else path


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step: a kill or a full disk leaves what was there before."""
    target = path.resolve()  # so that a link stays a link
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not an ordinary file, so it can't be written")
    partial = target.with_name(f".{target.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def check_can_write(path: Path, kind: str, mark: bytes) -> None:
    """Fail before the work is done. Only a file of this `kind`, which has `mark`, is replaced."""
    is_new = not path.exists()
    if not is_new and not path.is_file():
        raise InputError(f"{path} is not an ordinary file, so it can't hold {kind}")
    with path.open("a+b") as file:
        file.seek(0)
        if (start := file.read(2**22)) and mark not in start:
            raise InputError(f"{path} exists and is not {kind}: choose another name")
    if is_new:
        path.resolve().unlink()


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_TEXT_BYTES >> 20} MB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8") from None


def save_tree(path: Path, kind: str, tree: Tree) -> None:
    write_atomically(path, pack_tree(kind, tree))


def pack_tree(kind: str, tree: Tree) -> bytes:
    tensors: dict[str, Tensor] = {}
    content = _extract_tensors(tree, kind, tensors)
    header = {"format": kind, "format_version": VERSIONS[kind], "content": content}
    return safetensors.torch.save(tensors, {"c4ppo": json.dumps(header)})


def _extract_tensors(node: Any, key: str, tensors: dict[str, Tensor]) -> Any:
    # Not a closure: a recursive one is a reference cycle, and would keep the tensors alive.
    if isinstance(node, Tensor):
        tensors[key] = node.detach().cpu().clone(memory_format=torch.contiguous_format)
        return {"$tensor": key}
    if isinstance(node, dict):
        return {k: _extract_tensors(child, f"{key}/{k}", tensors) for k, child in node.items()}
    if isinstance(node, list | tuple):
        return [_extract_tensors(child, f"{key}/{i}", tensors) for i, child in enumerate(node)]
    return node


@contextmanager
def open_tree(path: Path, kind: str) -> Iterator[Tree]:
    """The tree in a file. If it lacks what the block looks for, the file is called damaged."""
    if not path.is_file():
        raise InputError(f"there is no {kind} file at {path}")
    try:
        yield unpack_tree(kind, path.read_bytes(), path)  # one read: a live run may replace it
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error})") from error


def unpack_tree(kind: str, content: bytes, path: object = "another rank's data") -> Tree:
    try:
        tensors = safetensors.torch.load(content)
    except safetensors.SafetensorError:
        cause = "truncated or damaged" if b'"c4ppo"' in content[:64] else "empty or not c4ppo's"
        raise InputError(f"{path} can't be read as {kind}: the file is {cause}") from None
    metadata = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    if "c4ppo" not in metadata.get("__metadata__", {}):
        raise InputError(f"{path} is another program's safetensors file, not c4ppo's {kind}")
    header = json.loads(
        metadata["__metadata__"]["c4ppo"],
        object_hook=lambda node: tensors[node["$tensor"]] if "$tensor" in node else node,
    )
    if header["format"] != kind:
        raise InputError(f"{path} holds c4ppo's {header['format']}, not its {kind}")
    check_version(kind, header["format_version"], path)
    return header["content"]
