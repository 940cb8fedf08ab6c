"""The widget that shows a page in a notebook, and answers the page's questions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import anywidget
import traitlets
from pydantic import ValidationError

from c4ppo.support.errors import InputError

Answerer = Callable[[str, dict[str, str]], dict[str, Any]]
"""From a route and its query to the answer."""


class PageWidget(anywidget.AnyWidget):
    _esm = (Path(__file__).with_name("page") / "widget.js").read_text("utf-8")
    page = traitlets.Unicode().tag(sync=True)
    address = traitlets.Unicode().tag(sync=True)
    """The board's game, as `play --web` has it in the browser's address."""

    def __init__(self, page: str, answer: Answerer, address: str = "") -> None:
        super().__init__(page=page, address=address)
        self._answer = answer
        self.on_msg(self._reply)

    def __repr__(self) -> str:
        return "A game to play. It shows in a notebook, once this cell has been run."

    def _reply(self, _widget: object, question: dict[str, Any], _buffers: object) -> None:
        route, _, query = question["path"].partition("?")
        reply = {"id": question["id"]}
        try:
            answer = self._answer(route, dict(parse_qsl(query)))
        except ValidationError:
            self.send(reply | {"refusal": "this is not a game"})
        except InputError as error:
            self.send(reply | {"refusal": str(error)})
        except BaseException as error:  # the page must not wait for ever, even after an interrupt
            self.send(reply | {"refusal": f"Python has failed with {error!r}"})
            raise
        else:
            self.send(reply | {"answer": answer})
