"""Fonts for users' names in a PDF, which has no browser to find them."""

from collections.abc import Iterable

from matplotlib import font_manager

_DEFAULT = "DejaVu Sans"


def fonts_for(texts: Iterable[str]) -> tuple[list[str], dict[int, str]]:
    """Installed families that cover the texts, and an escape for each character that none has."""
    families: list[str] = []
    missing = set(map(ord, "".join(texts)))
    fonts = [font for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name]
    for family in [_DEFAULT, *sorted({font.name for font in fonts})]:
        path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        if (covered := missing & font_manager.get_font(path).get_charmap().keys()) or not families:
            families.append(family)
        if not (missing := missing - covered):
            break
    return families, {code: chr(code).encode("unicode_escape").decode() for code in missing}
