"""Versioned files of tensors, which are read without running code.

Weights, archives and checkpoints share one container: a safetensors file whose metadata holds
a JSON tree, in which `{"$tensor": key}` stands for a tensor. See docs/formats.md.
"""

import hashlib
import json
from pathlib import Path
from typing import Any, NoReturn

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from c4ppo.support.errors import InputError
from c4ppo.support.files import check_can_write, printable, write_atomically
from c4ppo.support.migrations import migrated

StateDict = dict[str, Any]
"""JSON data with tensors among its leaves."""

VERSIONS = {
    "weights": 5,
    "archive": 5,
    "checkpoint": 5,
    "config": 5,
    "sweep": 3,
    "metrics": 3,
    "games": 1,
    "positions": 2,
    "unfinished proof": 1,
}


FOR_TORCH_WEIGHTS = (
    "For weights that torch has saved, load them into your module, and wrap that in Python: "
    "Agent(env, module). Its save method then writes a file for the commands"
)
_STARTS_OF_TORCH_FILES = b"PK\x03\x04", b"\x80\x02\x8a\x0a"


class _StoredDict(dict[str, Any]):
    """A dict that was read from a file. A key that it lacks means that the file is damaged."""

    source: object
    stored_checksum: str | None
    """Of a file's whole content as it was written, before any migration."""

    def __missing__(self, key: str) -> NoReturn:
        raise InputError(f"{self.source} is damaged: it has no {key!r}")


def check_version(kind: str, version: object, source: object) -> None:
    if type(version) is not int or version < 1:
        raise InputError(f"{source} has no valid format version, so it is not c4ppo's {kind} file")
    if version > VERSIONS[kind]:
        raise InputError(
            f"{source} is in a newer {kind} format (version {version}; this c4ppo reads up to "
            f"{VERSIONS[kind]}). Upgrade c4ppo to open it"
        )


def save_tree(path: Path, kind: str, tree: StateDict) -> None:
    """Write a file. It replaces an earlier one of its `kind`, but no other."""
    check_can_save(path, kind)
    write_atomically(path, pack_tree(kind, tree))


def check_can_save(path: Path, kind: str) -> None:
    # The header is JSON inside JSON, so its quotes are escaped.
    check_can_write(path, f"c4ppo's {kind} file", rf"{{\"format\": \"{kind}\"".encode())


def load_tree(path: Path, kind: str) -> StateDict:
    if not path.is_file():
        raise InputError(f"there is no {kind} file at {path}")
    return unpack_tree(kind, path.read_bytes(), path)  # one read: a live run may replace it


def pack_tree(kind: str, tree: StateDict) -> bytes:
    tensors: dict[str, Tensor] = {}
    content = _extract_tensors(tree, kind, tensors)
    header = {"format": kind, "format_version": VERSIONS[kind], "checksum": checksum(tree)}
    # Copies, since safetensors refuses tensors that share memory.
    tensors = {key: t.clone(memory_format=torch.contiguous_format) for key, t in tensors.items()}
    return safetensors.torch.save(tensors, {"c4ppo": json.dumps(header | {"content": content})})


def unpack_tree(kind: str, content: bytes, source: object = "another rank's data") -> StateDict:
    advice = f". {FOR_TORCH_WEIGHTS}" if kind == "weights" else ""
    try:
        tensors = safetensors.torch.load(content)
    except safetensors.SafetensorError:
        cause = "truncated or damaged" if b'"c4ppo"' in content[:64] else "empty or not c4ppo's"
        cause += advice if content.startswith(_STARTS_OF_TORCH_FILES) else ""
        raise InputError(f"{source} can't be read as {kind}: the file is {cause}") from None
    metadata = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    if "c4ppo" not in metadata.get("__metadata__", {}):
        raise InputError(
            f"{source} is another program's safetensors file, not c4ppo's {kind}{advice}"
        )

    def restore(node: StateDict) -> Any:
        if "$tensor" in node:
            return tensors[node["$tensor"]]
        stored = _StoredDict(node)
        stored.source = source
        return stored

    try:
        header = json.loads(metadata["__metadata__"]["c4ppo"], object_hook=restore)
    except (KeyError, json.JSONDecodeError):
        raise InputError(f"{source} is damaged: its header can't be read") from None
    if header["format"] != kind:
        raise InputError(f"{source} holds c4ppo's {header['format']}, not its {kind}")
    check_version(kind, header["format_version"], source)
    has_checksum = header["format_version"] > 1 or "checksum" in header
    if has_checksum and header["checksum"] != checksum(header["content"]):
        raise InputError(f"{source} is damaged: its content does not match its checksum")
    header["content"].stored_checksum = header.get("checksum")
    return migrated(kind, header["format_version"], header["content"])


def checksum(tree: StateDict) -> str:
    """The SHA-256 of a tree's JSON, and then of each tensor's type, shape and bytes."""
    tensors: dict[str, Tensor] = {}
    digest = hashlib.sha256(json.dumps(_extract_tensors(tree, "", tensors)).encode())
    for tensor in tensors.values():
        digest.update(f"{tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(
            tensor.reshape(-1)
            .clone(memory_format=torch.contiguous_format)
            .view(torch.uint8)
            .numpy()
            .data
        )
    return digest.hexdigest()


def _extract_tensors(node: Any, key: str, tensors: dict[str, Tensor]) -> Any:
    # Not a closure: a recursive one is a reference cycle, and would keep the tensors alive.
    if isinstance(node, Tensor):
        tensors[printable(key)] = node.detach().cpu()
        return {"$tensor": printable(key)}
    if isinstance(node, dict):
        return {k: _extract_tensors(child, f"{key}/{k}", tensors) for k, child in node.items()}
    if isinstance(node, list | tuple):
        return [_extract_tensors(child, f"{key}/{i}", tensors) for i, child in enumerate(node)]
    return node
