"""Game review: a verdict on each move of a game, by the exact solver or by search."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.search import SearchPlayer
from c4ppo.evaluation.opinions import best_network, turns_at
from c4ppo.games.answers import ILLEGAL, OUTCOMES
from c4ppo.games.connect.exact import has_solver, require_solver, solve
from c4ppo.games.connect.game import game_for
from c4ppo.games.connect.notation import pad_moves
from c4ppo.games.connect.position import Position
from c4ppo.games.scored import UnsolvedError
from c4ppo.support.errors import InputError
from c4ppo.support.progress import progress_of
from c4ppo.support.seeding import globally_seeded
from c4ppo.support.tables import Readable, table

Judge = Literal["solver", "search"]
SIMULATIONS = 5000
_SOLVER_NODES = 20_000_000  # about 2 seconds, off the standard board
_DECISIVE = 1 / 3
"""A search's value past this is read as a win or a loss. A mistake also loses this much of it."""


class _Opinion(NamedTuple):
    """A judge's, of a position, for its player to move."""

    best: int
    value: float
    proven: bool


@dataclass(frozen=True)
class ReviewedMove:
    """Plies and columns count from 1."""

    ply: int
    played: int
    best: int
    """The move that was played, if none is better."""
    verdict: Literal["best", "good", "blunder"]
    mistake: bool
    """Whether it worsened the outcome."""
    before: str
    """The mover's outcome with the best move: `win`, `draw` or `loss`."""
    after: str
    """The same with the move that was played."""
    evaluation: float
    """After the move, for the first player, in -1..1."""
    proven: bool
    """Whether the verdict is certain."""
    hastens: int = 0
    """In a lost position: by how many of the mover's moves it brings the end nearer, if solved."""


@dataclass(frozen=True)
class Review(Readable):
    game: str
    result: int | None
    """The first player's, or `None` if the game is unfinished."""
    forfeited: bool
    """Whether the loser has forfeited it."""
    judge: Judge
    """`search`, if it has judged any of the moves."""
    moves: list[ReviewedMove]

    @property
    def was_lost_from_the_start(self) -> bool:
        is_decided = self.result and self.moves[0].before == OUTCOMES[self.result]
        # Search reads a result back through the moves that it likes, so it is trusted only with
        # the first player's win.
        is_decided = is_decided and (self.moves[0].proven or self.result == 1)
        return bool(is_decided) and not any(move.mistake for move in self.moves)

    @property
    def most_hastening(self) -> ReviewedMove | None:
        """Where no move lost the game, the one that shortened it most."""
        move = max(self.moves, key=lambda move: move.hastens)
        return move if move.hastens and self.was_lost_from_the_start else None

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {
            "lost_from_the_start": self.was_lost_from_the_start,
            "most_hastening_ply": self.most_hastening and self.most_hastening.ply,
        }

    def __str__(self) -> str:
        rows = [["move", "played", "best", "evaluation", "verdict"]]
        for move in self.moves:
            mover = f"{move.ply:2} {_stone(move.ply)}"
            rows.append([mover, str(move.played), str(move.best), _standing(move), move.verdict])
        changes = ["", *(f"  {m.before} -> {m.after}" * m.mistake for m in self.moves)]
        lines = [a + b for a, b in zip(table(rows).split("\n"), changes, strict=True)]
        ending = {1: "X won", -1: "O won", 0: "It is a draw", None: "The game was not played out"}
        if self.forfeited:
            ending = {1: "X won, since O forfeited", -1: "O won, since X forfeited"}
        summary = f"{ending[self.result]}. No move changed the outcome."
        if self.was_lost_from_the_start:
            loser = "O" if self.result == 1 else "X"
            hedge = ", as far as search can tell" * (self.judge == "search")
            summary = f"{ending[self.result]}. For {loser} it was lost from the start{hedge}."
        if worst := self.most_hastening:
            summary += (
                f" Move {worst.ply} hastened that most: {worst.best} in place of {worst.played} "
                f"would have lasted {worst.hastens} more of its moves."
            )
        if mistakes := [move for move in self.moves if move.mistake]:
            last = mistakes[-1]
            summary = (
                f"{ending[self.result]}. The outcome last changed at move {last.ply}: "
                f"{_stone(last.ply)} played {last.played}, "
                f"where {last.best} would have kept the {last.before}."
            )
        judge = "The exact solver has judged the moves."
        if self.judge == "search":
            judge = "Search has judged the moves. A number is its estimate for X, and may be wrong."
        return "\n".join([*lines, "", summary, judge])


def review_by(
    judge: str | None, game: Position, agent: Agent | None, *, is_forfeited: bool
) -> Review:
    """`review` as a user asks for it: by a judge that they may name, and with their network."""
    if judge == "solver":
        require_solver("the judge solver", game.rules)
    if agent:
        agent.check_plays(game_for(game.rules))
    network = agent or best_network(game_for(game.rules))
    return review(game, network, use_solver=judge != "search", is_forfeited=is_forfeited)


def review(
    game: Position, agent: Agent | None, *, use_solver: bool = True, is_forfeited: bool = False
) -> Review:
    """Judge a game from its end back, since what is known of later positions helps with earlier.

    Args:
        game: Finished or not.
        agent: The search's network. With none, the search knows only what it can prove.
        use_solver: Whether to ask the solver, as far back as it is installed and quick.
        is_forfeited: Whether the player to move has forfeited.
    """
    if not game.moves:
        raise InputError("the game has no moves to review")
    positions = [Position(game.rules, game.moves[:ply]) for ply in range(len(game.moves))]
    moves: list[ReviewedMove] = []
    with progress_of(len(positions), "moves") as progress:
        with suppress(UnsolvedError):
            while positions and use_solver and has_solver(game.rules):
                moves.append(_by_solver(positions[-1], game.moves[len(positions) - 1]))
                positions.pop()
                progress(1)
        judge: Judge = "search" if positions else "solver"
        if positions:
            searcher = SearchPlayer(agent or _untrained(game), SIMULATIONS)
            later = _after(moves[-1]) if moves else _search(searcher, game)
            for position in reversed(positions):
                move, later = _by_search(searcher, position, game.moves[len(position.moves)], later)
                moves.append(move)
                progress(1)
    result = {None: 0, 0: 1, 1: -1}[game.winner] if game.over else None
    result = 2 * game.seat - 1 if is_forfeited else result
    return Review(str(game), result, is_forfeited, judge, moves[::-1])


def _by_solver(position: Position, played: int) -> ReviewedMove:
    scores, middle = (
        solve(position.rules, position.moves, _SOLVER_NODES),
        position.rules.columns // 2,
    )
    columns = [column for column, score in enumerate(scores) if score != ILLEGAL]
    best = max(columns, key=lambda c: (scores[c], c == played, -abs(c - middle)))
    before, after = (_Opinion(c, float(_outcome(scores[c])), True) for c in (best, played))
    hastens = scores[best] - scores[played] if scores[best] < 0 else 0
    return replace(_verdict(position, before, after), hastens=hastens)


def _by_search(
    searcher: SearchPlayer, position: Position, played: int, later: _Opinion
) -> tuple[ReviewedMove, _Opinion]:
    """The verdict, and the position's value in the light of the `later` one."""
    before, after = _search(searcher, position), _Opinion(played, -later.value, later.proven)
    if before.best == played or after.value > before.value:
        value = before.value if before.proven else after.value
        before = after = _Opinion(played, value, before.proven or (after.proven and value == 1))
    return _verdict(position, before, after), before


def _search(searcher: SearchPlayer, position: Position) -> _Opinion:
    if position.over:
        return _Opinion(0, 0.0 if position.winner is None else -1.0, True)
    [turn] = turns_at(
        game_for(position.rules), pad_moves(position.rules, [position.moves]), searcher
    )
    [found] = searcher.search(turn)
    value = _value_of(found.proven) if found.proven else found.value
    return _Opinion(found.move, value, bool(found.proven))


def _verdict(position: Position, before: _Opinion, after: _Opinion) -> ReviewedMove:
    was, now = _outcome(before.value), _outcome(after.value)
    is_mistake = now < was and before.value - after.value >= _DECISIVE
    return ReviewedMove(
        ply=len(position.moves) + 1,
        played=after.best + 1,
        best=before.best + 1,
        verdict="blunder" if is_mistake else "best" if before.best == after.best else "good",
        mistake=is_mistake,
        before=OUTCOMES[was if is_mistake else now],
        after=OUTCOMES[now],
        evaluation=after.value * (-1) ** position.seat + 0.0,  # which is never -0.0
        proven=before.proven and after.proven,
    )


def _after(move: ReviewedMove) -> _Opinion:
    """What the solver has said of the position before this move."""
    return _Opinion(move.best - 1, _value_of(move.before), True)


def _untrained(game: Position) -> Agent:
    with globally_seeded(0):
        return Agent(game_for(game.rules))


def _outcome(value: float) -> int:
    return (value > _DECISIVE) - (value < -_DECISIVE)


def _value_of(outcome: str) -> float:
    return next(float(value) for value, name in OUTCOMES.items() if name == outcome)


def _stone(ply: int) -> str:
    return "OX"[ply % 2]


def _standing(move: ReviewedMove) -> str:
    if not move.proven:
        return f"{move.evaluation:+.2f}"
    return {1: "X wins", 0: "draw", -1: "O wins"}[_outcome(move.evaluation)]
