"""A page with its styles and its scripts inside it, for where no server can hand those out."""

import re
from collections.abc import Mapping
from pathlib import Path

from jinja2.utils import htmlsafe_json_dumps

BOARD_PAGE = Path(__file__).with_name("page") / "index.html"
_STYLE = re.compile(r'<link rel="stylesheet" href="(.+?)">')
_SCRIPT = re.compile(r'<script type="module" src="(.+?)"></script>')
_IMPORT = re.compile(r'^import (\{.+?\}) from "(.+?)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|const|class) ([\w$]+))", re.MULTILINE)


def as_one_file(page: Path, stand_ins: Mapping[str, Path], data: object = None) -> str:
    """The page's HTML, which then asks for no other file.

    Args:
        page: It has one script, whose modules use only named imports and exports.
        stand_ins: By a module's file name, another with the same exports to take its place.
        data: It becomes the JSON text of the element `#data`, and is never read as markup.
    """

    def style(link: re.Match[str]) -> str:
        return f"<style>\n{(page.parent / link[1]).read_text('utf-8')}</style>"

    def script(tag: re.Match[str]) -> str:
        modules: dict[Path, str] = {}
        _add_module(page.parent / tag[1], stand_ins, modules)
        return (
            f'<script type="module">\n{"".join(modules.values())}</script>\n'
            f'<script type="application/json" id="data">{htmlsafe_json_dumps(data)}</script>'
        )

    return _SCRIPT.sub(script, _STYLE.sub(style, page.read_text("utf-8")))


def _add_module(path: Path, stand_ins: Mapping[str, Path], modules: dict[Path, str]) -> str:
    """Add a module after those that it imports, and return the variable that has its exports."""
    path = stand_ins.get(path.name, path).resolve()
    variable = f"{path.stem}_module"

    def imported(line: re.Match[str]) -> str:
        return f"const {line[1]} = {_add_module(path.parent / line[2], stand_ins, modules)};"

    if path not in modules:
        source = _IMPORT.sub(imported, path.read_text("utf-8"))
        exports = ", ".join(name for _, name in _EXPORT.findall(source))
        body = _EXPORT.sub(r"\1", source) + f"return {{ {exports} }};"
        modules[path] = f"const {variable} = await (async () => {{\n{body}\n}})();\n"
    return variable
