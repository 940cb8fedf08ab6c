"""`review`: a verdict on each move of a game, which a notebook shows on the board."""

import warnings
from os import PathLike
from typing import Any
from urllib.parse import urlencode

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.grammar import PlayerLike, agent_of, as_player, label_of
from c4ppo.agents.players.reference import MinimaxPlayer
from c4ppo.apps.notebook.play import NEEDS_EXTRA, board_widget, has_widgets
from c4ppo.apps.web.answers import Answers, Question
from c4ppo.envs.make import GameLike, game_of
from c4ppo.evaluation.files.games import read_given_game
from c4ppo.evaluation.opinions import best_network
from c4ppo.evaluation.review import Review, review_by
from c4ppo.games.connect.game import game_for, require_rules
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import seeded
from c4ppo.support.settings import whole

_DEPTH_WITHOUT_A_NETWORK = 4


def review(
    game: str | PathLike[str],
    player: PlayerLike | None = None,
    *,
    judge: str | None = None,
    number: int | None = None,
    env_id: "GameLike | None" = None,
) -> Review:
    """Where a game of Connect Four was lost, as `c4ppo review` finds it.

    A notebook shows the result on the board, where you can step through the game and play on from
    any move. `print` gives it as a table.

    Args:
        game: Moves such as `"4453"`, or a file: a record, a Kaggle episode or typed moves.
        player: The network for search, and to play on against. By default `pretrained`, on 6x7.
        judge: `solver` or `search`. By default the solver, if it is installed.
        number: Which of a file's games, from 1.
        env_id: The board of typed moves. By default the network's, or else `c4`.
    """
    if judge not in (None, "solver", "search"):
        raise InputError(f"judge must be solver or search, not {judge!r}")
    agent = None if player is None else agent_of(as_player(player))
    if player is not None and not agent:
        raise InputError(f"review needs a network, such as a run folder, not {label_of(player)!r}")
    typed = game_of(env_id or (agent.game if agent else "c4"))
    number = None if number is None else whole("number", number, 1)
    given = read_given_game(require_rules(typed, "review"), game, number)
    for remark in given.remarks:
        warnings.warn(remark, stacklevel=2)
    result = review_by(judge, given.position, agent, is_forfeited=given.is_forfeited)
    played = game_for(given.position.rules)
    name = "pretrained" if player is None else label_of(player)
    return _ShownReview(result, played, name, agent.frozen() if agent else best_network(played))


class _ShownReview(Review):
    """The same result, with what its board needs."""

    def __init__(self, result: Review, played: Game, name: str, agent: Agent | None) -> None:
        super().__init__(**vars(result))
        weak = as_player(MinimaxPlayer(_DEPTH_WITHOUT_A_NETWORK))
        opponents = {name: as_player(agent)} if agent else {str(weak): weak}
        self._answers = _AnswersWithReview(played, opponents, 0, seeded(0))
        self._answers.known = result

    def _repr_mimebundle_(self, **options: Any) -> Any:
        if not has_widgets():
            warnings.warn(NEEDS_EXTRA, stacklevel=1)  # the notebook then shows the table
            return None
        self._show_table()
        address = {"moves": self.game, "pasted": 1} | ({"forfeited": 1} if self.forfeited else {})
        board: Any = board_widget(self._answers, urlencode(address))
        data, metadata = board._repr_mimebundle_()
        return data | {"text/plain": str(self)}, metadata

    def _show_table(self) -> None:
        """As an output of its own, since a reopened notebook has no board until its cell is run."""
        from IPython import get_ipython
        from IPython.display import display_html

        if get_ipython():
            box = f'<div style="max-height: 16em; overflow: auto">{self._repr_html_()}</div>'
            display_html(box, raw=True)


class _AnswersWithReview(Answers):
    """The page shows the review that was asked for, by its judge and its network."""

    known: Review

    def review(self, question: Question) -> dict[str, Any]:
        if (question.moves, question.forfeited) == (self.known.game, self.known.forfeited):
            return self.known.to_json()
        return super().review(question)
