"""The answers to the page's questions. They keep no game: each question has the moves so far."""

from typing import Annotated, Any

import torch
from pydantic import BaseModel, ConfigDict, Field

from c4ppo.agents.players.grammar import agent_of
from c4ppo.agents.players.mixture import draw_member
from c4ppo.agents.players.player import Player
from c4ppo.agents.players.reference import PerfectPlayer
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.apps.web.opponents import Strength, at_strength
from c4ppo.evaluation.files.games import read_game_on
from c4ppo.evaluation.opinions import adviser, best_network, choose_move, consult, turn_after
from c4ppo.evaluation.review import review
from c4ppo.games.connect.exact import require_solver
from c4ppo.games.connect.game import ConnectGame, require_rules
from c4ppo.games.connect.notation import pad_moves, read_moves
from c4ppo.games.connect.position import Position
from c4ppo.games.game import Game
from c4ppo.support.errors import InputError

MAX_PASTED_BYTES = 2**20


class Question(BaseModel):
    """A request about a position. It can't name a file or a depth: only offered choices."""

    model_config = ConfigDict(extra="forbid")

    moves: Annotated[str, Field(pattern="^[0-9 ]{0,200}$")] = ""
    opponent: Annotated[int, Field(ge=0)] = 0
    snapshot: Annotated[str, Field(max_length=200)] = ""
    """In place of `opponent`, its name. A run that has trained on numbers its snapshots anew."""
    strength: Strength = Strength.NORMAL
    forfeited: bool = False
    """For a review: whether the player to move has forfeited."""


def can_draw(game: Game) -> bool:
    return isinstance(game, ConnectGame) and game.has_plain_rules


class Answers:
    """A method for each of the page's routes. Each returns JSON, with columns counted from 1."""

    def __init__(
        self, game: Game, opponents: dict[str, Player], seat: int, generator: torch.Generator
    ) -> None:
        self._rules = require_rules(game, "the page")
        if any(isinstance(player, PerfectPlayer) for player in opponents.values()):
            require_solver("the perfect player", self._rules)
        self._game, self._opponents, self._seat, self._generator = game, opponents, seat, generator
        self._players = list(opponents.values())
        self._by_name = {name.partition(", rated")[0]: p for name, p in opponents.items()}

    def setup(self) -> dict[str, Any]:
        listed = [{"name": n, "has_network": bool(agent_of(p))} for n, p in self._opponents.items()]
        rules = self._rules
        size = {"rows": rules.rows, "columns": rules.columns, "connect": rules.connect}
        return {"opponents": listed, "seat": self._seat, "has_search": True} | size

    def position(self, question: Question) -> dict[str, Any]:
        position, player = self._read(question)
        board = {
            "stones": [(column + 1, row + 1) for column, row in position.stones],
            "line": sorted((column + 1, row + 1) for column, row in position.winning_cells),
            "legal": [column + 1 for column in position.legal],
            "over": position.over,
            "winner": position.winner,
        }
        if position.over or not (agent := agent_of(player)):
            return board
        moves = pad_moves(self._rules, [position.moves])
        _, policy, values = consult(NetworkPlayer(agent), self._game, moves)
        assert values is not None
        if question.strength == Strength.GENTLE:
            policy = consult(at_strength(player, question.strength), self._game, moves).choices
        return board | {"policy": policy[0].tolist(), "value": values.item()}

    def move(self, question: Question) -> dict[str, int]:
        position, player = self._read_unfinished(question)
        # No game is kept, so a mixture's member is drawn to fit the moves that it has made.
        member = draw_member(player, self._game, position.moves, self._generator)
        return self._column_of(at_strength(member, question.strength), position)

    def hint(self, question: Question) -> dict[str, int]:
        position, _ = self._read_unfinished(question)
        return self._column_of(adviser(self._game, self._players[0]), position)

    def review(self, question: Question) -> dict[str, Any]:
        end, network = self._read(question)[0], best_network(self._game, self._players[0])
        return review(end, network, is_forfeited=question.forfeited and not end.over).to_json()

    def game(self, pasted: bytes) -> dict[str, Any]:
        if len(pasted) > MAX_PASTED_BYTES:
            raise InputError(f"the limit for a pasted game is {MAX_PASTED_BYTES >> 20} MB")
        text = pasted.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
        game = read_game_on(self._rules, text, "the text")
        return {
            "moves": [column + 1 for column in game.position.moves],
            "remark": " ".join(game.remarks),
            "forfeited": game.is_forfeited,
        }

    def _read(self, question: Question) -> tuple[Position, Player]:
        if question.opponent >= len(self._players):
            raise InputError(f"there is no opponent {question.opponent}")
        if question.snapshot and question.snapshot not in self._by_name:
            raise InputError(f"there is no opponent {question.snapshot}")
        player = self._by_name.get(question.snapshot, self._players[question.opponent])
        return Position.of(self._rules, read_moves(self._rules, question.moves)), player

    def _read_unfinished(self, question: Question) -> tuple[Position, Player]:
        position, player = self._read(question)
        if position.over:
            raise InputError("the game is over")
        return position, player

    def _column_of(self, player: Player, position: Position) -> dict[str, int]:
        turn = turn_after(self._game, position.moves, self._generator)
        return {"column": 1 + choose_move(player, turn)}
