"""`analyze`: what a player, and the solver, make of a position."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from c4ppo.agents.players.grammar import PlayerLike, as_player
from c4ppo.agents.players.player import Player
from c4ppo.agents.players.search import SearchPlayer
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.envs import notation
from c4ppo.envs.make import GameLike
from c4ppo.evaluation.files.games import as_plain_moves
from c4ppo.evaluation.files.position_files import given_positions, warn_of_false_claims
from c4ppo.evaluation.opinions import consult, game_to_play, require_moves, turns_at
from c4ppo.evaluation.solving import with_scores
from c4ppo.games.answers import ILLEGAL, OUTCOMES, SearchResult
from c4ppo.games.game import NO_MOVE, SEATS, Game
from c4ppo.games.scored import ScoredPositions, UnsolvedError
from c4ppo.support.progress import progress_of
from c4ppo.support.tables import Readable, table

_MOVES_SHOWN = 16


@dataclass(frozen=True)
class Analysis(Readable):
    """One position. Moves count from 1, and values are for the player to move."""

    _game: Game = field(repr=False)
    _history: list[int] = field(repr=False)
    moves: str
    """The position."""
    best: int
    """The move that the player picks."""
    policy: list[float]
    """The network's probability for each move, or the player's own if it has no network."""
    value: float | None
    """The network's, in the game's units."""
    scores: list[int | None] | None
    """Each move's exact score, if it was solved: above 0 wins, and an illegal move has `None`."""
    search: dict[str, Any] | None
    """If the player searches: its `weights`, `value`, main `line`, `simulations`, and `proven`."""
    stored: bool = False
    """Whether `best` is a stored move of a proof, and not the network's own choice."""

    def to_json(self) -> dict[str, Any]:
        public = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        return {key: value for key, value in public.items() if value is not None or key == "value"}

    def line(self) -> str:
        parts = [f"best {self.best}", "policy", *(f"{p:4.0%}" for p in self.policy)]
        if self.stored:
            parts.insert(1, "(stored)")
        if self.value is not None:
            parts.append(f" value {self.value:+.2f}")
        if self.search:
            found = self.search["proven"] or f"{self.search['value']:+.2f}"
            parts.append(f" search {found:5}")
        if self.scores:
            parts += [" solver", "".join(_verdict(score)[0].upper() for score in self.scores)]
        return " ".join([*parts, "", self.moves])

    def __str__(self) -> str:
        position = notation.position_after(self._game, self._history)
        names, seat = notation.names_of_moves(position), int(position.seat)
        weights = self.search["weights"] if self.search else self.policy
        shown = sorted(sorted(names, key=lambda move: -weights[move])[:_MOVES_SHOWN])
        columns = {
            "move": [names[move] for move in shown],
            "policy": [f"{self.policy[move]:.0%}" for move in shown],
        }
        if self.search:
            columns["search"] = [f"{weights[move]:.0%}" for move in shown]
        if self.scores:
            columns["solver"] = [_verdict(self.scores[move]) for move in shown]
        rows = [list(columns), *zip(*columns.values(), strict=True)]
        summary = f"The {SEATS[seat]} player is to move, and picks {names[self.best - 1]}."
        if self.stored:
            summary += " That is a stored move."
        if self.value is not None:
            summary += f" Its value is {self.value:+.2f}."
        if found := self.search:
            verdict = f"proves a {found['proven']}" if found["proven"] else "proves no result"
            summary += (
                f"\nAfter {found['simulations']:,} simulations, the search's value is "
                f"{found['value']:+.2f}, and it {verdict}.\nIts main line is {found['line']}."
            )
        return "\n\n".join([notation.text_of(position, self._history, seat), table(rows), summary])


def analyze(
    player: PlayerLike,
    moves: str = "",
    *,
    env_id: "GameLike | None" = None,
    solve: bool | None = None,
) -> Analysis:
    """What a player makes of a position, as `c4ppo analyze` shows it.

    Args:
        player: An agent, a name, or a function.
        moves: The position, such as `"4453"`. In another game, its moves and chance events, each
            by its name or by its number from 1.
        env_id: The game. By default the network's, or else `c4`.
        solve: Whether to add the exact scores. By default they are added if that is quick.
    """
    player = as_player(player)
    game = game_to_play(player, env_id)
    position = given_positions(game, [as_plain_moves(game, moves)])
    if solve is None and not (game.has_hidden_information or game.has_chance):
        with suppress(UnsolvedError):
            position = with_scores(position, quickly=True)
    return analyze_all(player, position, solve=bool(solve))[0]


def analyze_all(player: Player, positions: ScoredPositions, *, solve: bool) -> list[Analysis]:
    game = positions.game
    with progress_of(len(positions), "positions") as progress:
        searched: list[SearchResult] = []
        if isinstance(player, SearchPlayer):
            for turn in turns_at(game, positions.moves, player):
                searched += player.search(turn)
                progress(len(turn))
            player, progress = NetworkPlayer(player.agent), lambda done: None
        choices, policy, values = consult(player, game, positions.moves, progress)
    require_moves(player, choices)
    if solve:
        with progress_of(len(positions), "positions", "solving") as progress:
            positions = with_scores(positions, progress)
        warn_of_false_claims(positions)
    stored = _stored_moves(player, positions)
    write, analyses = notation.writer_for(game), []
    for row, scores in enumerate(positions.scores):
        history = [action for action in positions.moves[row].tolist() if action != NO_MOVE]
        found = searched[row] if searched else None
        best = found.move if found else int(choices[row].argmax())
        analysis = Analysis(
            game,
            history,
            moves=write(history),
            best=1 + best,
            policy=policy[row].tolist(),
            value=None if values is None else values[row].item(),
            scores=[None if s == ILLEGAL else s for s in scores] if scores else None,
            search=_as_data(found) | {"line": write(found.line)} if found else None,
            stored=best == stored[row],
        )
        analyses.append(analysis)
    return analyses


def _stored_moves(player: Player, positions: ScoredPositions) -> list[int]:
    if isinstance(player, NetworkPlayer) and not player.sample and (proof := player.agent.proof):
        turns = turns_at(positions.game, positions.moves, player)
        return [move for turn in turns for move in proof.moves_in(turn.obs).tolist()]
    return [NO_MOVE] * len(positions)


def _as_data(result: SearchResult) -> dict[str, Any]:
    return {key: getattr(result, key) for key in ("weights", "value", "proven", "simulations")}


def _verdict(score: int | None) -> str:
    return "full" if score is None else OUTCOMES[(score > 0) - (score < 0)]
