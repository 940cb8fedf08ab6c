"""Print docs/reference.md, from the code's own signatures and docstrings.

Usage: python scripts/make_reference.py > docs/reference.md
"""

import inspect
from collections.abc import Iterator

import c4ppo
from c4ppo.run.config import GROUPS
from c4ppo.settings import choices

INTRODUCTION = """# Reference

These names and settings are the supported interface. Everything else may change.
`scripts/make_reference.py` writes this page from the code."""
MEMBERS = {
    "Agent": "get_value get_action_and_value save load",
    "Archive": "add remove sample play snapshots payoffs save load",
    "OpenSkillRating": "add_policy remove_policy set_anchor update record ratings stats",
    "RolloutData": "next_obs to to_dict combine split_by_episode",
}


def call(name: str, function: object) -> str:
    """Its signature, without the types."""
    if isinstance(function, property) or function in (c4ppo.Config, c4ppo.RolloutData):
        return name
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def names() -> Iterator[str]:
    yield "## Python"
    for name in sorted(c4ppo.__all__, key=str.lower):
        item = getattr(c4ppo, name)
        yield f"### `{name}`"
        yield f"```text\n{call(name, item)}\n\n{inspect.getdoc(item)}\n```"
        lines = []
        for word in MEMBERS.get(name, "").split():
            member = getattr(item, word)
            summary = (member.__doc__ or "").split("\n")[0]
            lines.append(f"- `{call(word, member)}` {summary}".rstrip())
        yield "\n".join(lines)


def settings() -> Iterator[str]:
    yield "## Settings"
    yield "Each is a flag of `c4ppo train`, a TOML key and an argument of `Config`."
    for group in GROUPS:
        rows = ["| Setting | Default | Meaning |", "| --- | --- | --- |"]
        for name, field in group.model_fields.items():
            default = "" if field.default in (None, ()) else f"`{field.default}`"
            words = ", ".join(f"`{word}`" for word in choices(field.annotation))
            meaning = field.description + (f" One of {words}." if words else "")
            rows.append(f"| `{name}` | {default} | {meaning} |")
        yield from (f"### {group.__doc__}", "\n".join(rows))


if __name__ == "__main__":
    print("\n\n".join(filter(None, [INTRODUCTION, *names(), *settings()])))
