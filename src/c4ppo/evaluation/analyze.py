"""`analyze`: what a player, and the solver, make of a position."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from c4ppo.agents.players.any_game import turn_of
from c4ppo.agents.players.grammar import PlayerLike, agent_of, as_player
from c4ppo.agents.players.player import Player, ask
from c4ppo.agents.players.search import SearchPlayer
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.agents.search.engine import SearchResult
from c4ppo.envs import states
from c4ppo.envs.make import GameLike
from c4ppo.evaluation.files.games import read_game_on
from c4ppo.evaluation.opinions import consult, game_to_play, require_moves, rules_for, turns_at
from c4ppo.evaluation.positions import listed_positions, with_scores
from c4ppo.games.connect.exact import TooEarlyError, has_solver
from c4ppo.games.connect.notation import read_moves
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.solved import Positions
from c4ppo.games.connect.solver import FULL_COLUMN
from c4ppo.games.game import Game, write_moves
from c4ppo.support.errors import InputError
from c4ppo.support.progress import progress_of
from c4ppo.support.seeding import seeded
from c4ppo.support.tables import Readable, table

_MOVES_SHOWN = 12
_NODES_UNASKED = 20_000_000  # about 2 seconds


@dataclass(frozen=True)
class Analysis(Readable):
    """One position. Columns count from 1, and values are for the player to move."""

    _rules: Any = field(repr=False)
    moves: str
    """The position."""
    best: int
    """The column that the player picks."""
    policy: list[float]
    """The network's probability for each column, or the player's own if it has no network."""
    value: float | None
    """The network's, in -1..1."""
    scores: list[int | None] | None
    """Each column's exact score, if it was solved: above 0 wins, and a full column has `None`."""
    search: dict[str, Any] | None
    """If the player searches: its `weights`, `value`, main `line`, `simulations`, and `proven`."""

    def to_json(self) -> dict[str, Any]:
        known = {key: value for key, value in vars(self).items() if value is not None}
        return {key: value for key, value in known.items() if key != "_rules"} | {
            "value": self.value
        }

    def line(self) -> str:
        parts = [f"best {self.best}", "policy", *(f"{p:4.0%}" for p in self.policy)]
        if self.value is not None:
            parts.append(f" value {self.value:+.2f}")
        if self.search:
            found = self.search["proven"] or f"{self.search['value']:+.2f}"
            parts.append(f" search {found:5}")
        if self.scores:
            parts += [" solver", "".join(_verdict(score)[0].upper() for score in self.scores)]
        return " ".join([*parts, "", self.moves])

    def __str__(self) -> str:
        rules, columns = self._rules, range(self._rules.columns)
        position = Position.of(rules, read_moves(rules, self.moves))
        rows = [
            ["", *("XO."[position.stones.get((column, row), 2)] for column in columns)]
            for row in reversed(range(rules.rows))
        ]
        rows.append(["column", *(str(column + 1) for column in columns)])
        rows.append(["policy", *(f"{p:4.0%}" for p in self.policy)])
        if self.search:
            rows.append(["search", *(f"{weight:4.0%}" for weight in self.search["weights"])])
        if self.scores:
            rows.append(["solver", *map(_verdict, self.scores)])
        value = "" if self.value is None else f" Its value is {self.value:+.2f}."
        summary = f"{'XO'[position.seat]} to move. The player picks column {self.best}.{value}"
        if found := self.search:
            verdict = f"proves a {found['proven']}" if found["proven"] else "proves no result"
            summary += (
                f"\nAfter {found['simulations']:,} simulations, the search's value is "
                f"{found['value']:+.2f}, and it {verdict}.\nIts main line is {found['line']}."
            )
        return f"{table(rows)}\n\n{summary}"


@dataclass(frozen=True)
class StateAnalysis(Analysis):
    """A position of any other game. `_rules` holds its board and the names of its legal moves."""

    def __str__(self) -> str:
        board, names = self._rules
        weights = self.search["weights"] if self.search else self.policy
        rows = [["move", "policy", "search" * bool(self.search)]]
        for move in sorted(names, key=lambda move: -weights[move])[:_MOVES_SHOWN]:
            rows.append(
                [
                    names[move],
                    f"{self.policy[move]:.0%}",
                    f"{weights[move]:.0%}" * bool(self.search),
                ]
            )
        summary = f"The player's first choice is {names[self.best - 1]}."
        if self.value is not None:
            summary += f" Its value is {self.value:+.2f}."
        if found := self.search:
            verdict = f"proves a {found['proven']}" if found["proven"] else "proves no result"
            summary += f"\nThe search's value is {found['value']:+.2f}, and it {verdict}."
        return f"{board}\n\n{table(rows)}\n\n{summary}"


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
    if not (game := game_to_play(player, env_id)).has_plain_rules:
        if solve:
            game.require_plain_rules("the solver")
        return _analyze_state(player, game, moves)
    rules = rules_for(player, env_id, "analyze")
    if isinstance(moves, str) and moves.strip():
        given = read_game_on(rules, moves, "the position")
        moves = str(given.position)
        for remark in given.remarks:
            warnings.warn(remark, stacklevel=2)
    position = listed_positions(rules, [moves])
    if solve is None and has_solver(position.rules):
        with suppress(TooEarlyError):
            position = with_scores(position, nodes=_NODES_UNASKED)
    return analyze_all(player, position, solve=bool(solve))[0]


def _analyze_state(player: Player, game: Game, moves: str) -> StateAnalysis:
    state = states.state_after_words(game, moves, "analyze")
    names = states.names_of_moves(game, state)
    if state.is_chance_node():
        raise InputError(f"chance comes next: add one of {states.listed(game, names)}")
    if not names:
        raise InputError("the game is over")
    turn, agent = turn_of(game, [state], seeded(0)), agent_of(player)
    found = player.search(turn)[0] if isinstance(player, SearchPlayer) else None
    policy, value = ask(NetworkPlayer(agent) if found and agent else player, turn)[0][0], None
    best = found.move if found else int(policy.argmax())
    if agent:
        log_probs, values, *_ = agent.infer(turn.features(agent), turn.action_mask)
        policy, value = log_probs[0].exp(), values.item()
    shown = states.picture_of(game, state, state.current_player()), names
    line = {"line": states.written(game, found.line if found else [])}
    search = _as_data(game.num_actions, found) | line if found else None
    return StateAnalysis(shown, moves, best + 1, policy.tolist(), value, None, search)


def analyze_all(player: Player, positions: Positions, *, solve: bool) -> list[Analysis]:
    rules = positions.rules
    with progress_of(len(positions), "positions") as progress:
        searched: list[SearchResult] = []
        if isinstance(player, SearchPlayer):
            for turn in turns_at(rules, positions.moves, player):
                searched += player.search(turn)
                progress(len(turn))
            player, progress = NetworkPlayer(player.agent), lambda done: None
        choices, policy, values = consult(player, rules, positions.moves, progress)
    require_moves(player, choices)
    if solve:
        with progress_of(len(positions), "positions", "solving") as progress:
            positions = with_scores(positions, progress)
    return [
        Analysis(
            rules,
            moves=write_moves(positions.moves[index].tolist(), rules.columns),
            best=1 + (searched[index].move if searched else int(choices[index].argmax())),
            policy=policy[index].tolist(),
            value=None if values is None else values[index].item(),
            scores=[None if score == FULL_COLUMN else score for score in scores]
            if scores
            else None,
            search=_as_data(rules.columns, searched[index]) if searched else None,
        )
        for index, scores in enumerate(positions.scores)
    ]


def _as_data(num_actions: int, result: SearchResult) -> dict[str, Any]:
    kept = {key: getattr(result, key) for key in ("weights", "value", "proven", "simulations")}
    return kept | {"line": write_moves(result.line, num_actions)}


def _verdict(score: int | None) -> str:
    return "full" if score is None else "win" if score > 0 else "loss" if score else "draw"
