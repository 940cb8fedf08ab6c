"""Print docs/reference.md, from the code's own signatures and docstrings.

Usage: python scripts/make_reference.py > docs/reference.md
"""

import ast
import inspect
import typing
from collections.abc import Iterator
from itertools import pairwise

import c4ppo

INTRODUCTION = """# Reference

These names, fields and settings are the supported interface. Everything else may change.
`scripts/make_reference.py` writes this page from the code."""
MEMBERS = {
    "Agent": "predict get_value get_action_and_value save load",
    "Archive": "add remove sample play profile pfsp_weights nash_weights snapshots payoffs "
    "save load",
    "BatchedGame": "init seat legal step observe chance render render_view move_name",
    "Env": "reset step observe legal seat length over",
    "Objective": "prepare loss",
    "OpenSkillRating": "add_policy remove_policy set_anchor update record ratings stats",
    "RolloutData": "next_obs to to_dict combine split_by_episode",
    "Trainer": "agent optimizer archive data folder log",
}
WITH_RESULTS = ("analyze", "evaluate", "exploitability", "match", "tournament", "update_model")
UNLISTED_FIELDS = {"feature_function", "source", "obs_checksum", "game", "chosen"}
WITH_FIELDS = ("BatchedGame", "Objective", "RolloutData")


def call(name: str, function: object) -> str:
    """Its signature, without the types."""
    if isinstance(function, property) or name in ("Config", "Env", *WITH_FIELDS):
        return name
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def fields(kind: type) -> str:
    """A table of a class's fields, each with the docstring that follows it."""
    meanings = {}
    for base in [base for base in reversed(kind.__mro__) if base.__module__.startswith("c4ppo")]:
        for field, after in pairwise([*ast.parse(inspect.getsource(base)).body[0].body, None]):
            if isinstance(field, ast.AnnAssign):
                meanings[field.target.id] = after.value.value if isinstance(after, ast.Expr) else ""
    listed = [name for name in meanings if name not in UNLISTED_FIELDS and name[0] != "_"]
    rows = [f"| `{name}` | {' '.join(meanings[name].split())} |" for name in listed]
    return "\n".join(["| Field | Meaning |", "| --- | --- |", *rows])


def names() -> Iterator[str]:
    yield "## Python"
    for name in sorted([*c4ppo.__all__, "Env"], key=str.lower):
        item = type(c4ppo.make_env()) if name == "Env" else getattr(c4ppo, name)
        yield f"### `{name}`"
        yield f"```text\n{call(name, item)}\n\n{inspect.getdoc(item)}\n```"
        if name in WITH_RESULTS:
            yield from ("Its result:", fields(item.__annotations__["return"]))
        if name in WITH_FIELDS:
            yield fields(item)
        lines = []
        for word in MEMBERS.get(name, "").split():
            member = getattr(item, word)
            summary = (member.__doc__ or "").split("\n")[0]
            lines.append(f"- `{call(word, member)}` {summary}".rstrip())
        yield "\n".join(lines)
        if name == "Agent":
            yield from ("The result of `predict`:", fields(item.predict.__annotations__["return"]))


def choices(annotation: object) -> list[str]:
    parts = typing.get_args(annotation)
    if typing.get_origin(annotation) is typing.Literal:
        return list(parts)
    return [word for part in parts for word in choices(part)]


def settings() -> Iterator[str]:
    yield "## Settings"
    yield "Each is a flag of `c4ppo train`, a TOML key and an argument of `Config`."
    for group in reversed(c4ppo.Config.__bases__):
        rows = ["| Setting | Default | Meaning |", "| --- | --- | --- |"]
        for name, field in group.model_fields.items():
            default = "" if field.default in (None, ()) else f"`{field.default}`"
            words = ", ".join(f"`{word}`" for word in choices(field.annotation))
            meaning = (f"One of {words}. " if words else "") + field.description
            rows.append(f"| `{name}` | {default} | {meaning} |")
        yield from (f"### {group.__doc__}", "\n".join(rows))


if __name__ == "__main__":
    print("\n\n".join(filter(None, [INTRODUCTION, *names(), *settings()])))
