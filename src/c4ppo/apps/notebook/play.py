"""`play`: a game against a player, in a notebook."""

from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.grammar import PlayerLike, as_player, label_of
from c4ppo.apps.web.answers import Answers, Question, can_draw
from c4ppo.apps.web.any_game import ANY_GAME_PAGE, AnyGame
from c4ppo.apps.web.one_file import BOARD_PAGE, as_one_file
from c4ppo.apps.web.opponents import offered
from c4ppo.envs.make import GameLike
from c4ppo.evaluation.opinions import game_to_play
from c4ppo.games.game import SEATS, check_seat
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import seeded
from c4ppo.support.settings import whole

if TYPE_CHECKING:
    from c4ppo.apps.notebook.widget import Answerer, PageWidget

NEEDS_EXTRA = 'the board in a notebook needs its extra: pip install ".[notebook]"'
_PAGES = Path(__file__).with_name("page")
_STAND_INS = {"server.js": _PAGES / "kernel.js", "visits.js": _PAGES / "kept_visits.js"}


def play(
    player: PlayerLike,
    seat: str = "first",
    *,
    env_id: "GameLike | None" = None,
    seed: int | None = None,
) -> "PageWidget":
    """A game against a player, as a widget. End a notebook's cell with it, or `display` it.

    It has the page of `c4ppo play --web`: a board to click, or else the game's own drawing with a
    button for each legal move.

    Args:
        player: A name, a function, or an agent, which plays with the weights that it has now.
        seat: Yours, `first` or `second`.
        env_id: By default the network's game, or else `c4`.
        seed: For chance, and for an opponent that draws its moves.
    """
    check_seat(seat)
    if not has_widgets():
        raise InputError(NEEDS_EXTRA)
    from c4ppo.apps.notebook.widget import PageWidget

    opponent = as_player(player.frozen() if isinstance(player, Agent) else player)
    game = game_to_play(opponent, env_id)
    generator = seeded(None if seed is None else whole("seed", seed))
    if not can_draw(game):
        page = as_one_file(ANY_GAME_PAGE, _STAND_INS)
        return PageWidget(page, AnyGame(game, opponent, SEATS.index(seat), generator))
    name = label_of(player)
    opponents = offered(name, opponent) if isinstance(player, str | PathLike) else {name: opponent}
    return board_widget(Answers(game, opponents, SEATS.index(seat), generator))


def has_widgets() -> bool:
    return find_spec("anywidget") is not None


def board_widget(answers: Answers, address: str = "") -> "PageWidget":
    from c4ppo.apps.notebook.widget import PageWidget

    return PageWidget(as_one_file(BOARD_PAGE, _STAND_INS), _answerer(answers), address)


def _answerer(answers: Answers) -> "Answerer":
    about_a_position = {
        "position": answers.position,
        "move": answers.move,
        "hint": answers.hint,
        "review": answers.review,
    }

    def answer(route: str, query: dict[str, str]) -> dict[str, Any]:
        if route == "setup":
            return answers.setup()
        return about_a_position[route](Question.model_validate(query))

    return answer
