"""`evaluate`: what `c4ppo eval` measures."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from os import PathLike
from typing import Any

from c4ppo.agents.players.baselines import games_for_ladder, ladder_of
from c4ppo.agents.players.grammar import (
    PlayerLike,
    agent_of,
    as_player,
    built_in_player,
    without_stored_moves,
)
from c4ppo.agents.players.player import Player
from c4ppo.agents.proof import network_and
from c4ppo.envs.make import GameLike
from c4ppo.evaluation.files.position_files import given_positions, warn_of_false_claims
from c4ppo.evaluation.matches import check_games, match
from c4ppo.evaluation.mistakes import Assessment, assess
from c4ppo.evaluation.opinions import game_to_play
from c4ppo.evaluation.solving import scored_positions, with_scores
from c4ppo.games.game import Game
from c4ppo.games.scored import ScoredPositions, UnsolvedError
from c4ppo.support.progress import progress_of
from c4ppo.support.tables import Readable, percent, span, table

_LADDER_GAMES = 100


@dataclass(frozen=True)
class Evaluation(Assessment, Readable):
    ladder: dict[str, dict[str, Any]] | None
    """For each reference player, the keys of `c4ppo match --json`. `None` unless it was played."""
    stored_moves: int | None = None
    """How many a proven player has. They count in the ladder's games, and nowhere else."""
    left_out: list[str] | None = None
    """What was not measured, and why. Without any `positions`, all the rates are `None`."""

    def to_json(self) -> dict[str, Any]:
        optional = "ladder", "stored_moves", "left_out"
        absent = [key for key in optional if getattr(self, key) is None]
        return {key: value for key, value in asdict(self).items() if key not in absent}

    def __str__(self) -> str:
        tables = self._tables_of_mistakes() if self.positions else []
        if self.ladder:
            rungs = [
                (rung, r["wins"], r["draws"], r["losses"], percent(r["score"]), span(r["interval"]))
                for rung, r in self.ladder.items()
            ]
            tables.append(
                table([("against", "won", "drawn", "lost", "score", "95% interval"), *rungs])
            )
        return "\n\n".join([*tables, *(f"Left out: {what}." for what in self.left_out or ())])

    def _tables_of_mistakes(self) -> list[str]:
        sets = [
            (n, percent(rate), span(self.interval_by_set[n])) for n, rate in self.by_set.items()
        ]
        mean = [("mean", percent(self.mistake_rate), span(self.interval))] if len(sets) > 1 else []
        tactics = [
            ("good moves", percent(self.good_moves)),
            ("perfect moves", percent(self.perfect_moves)),
            ("missed wins in one", percent(self.missed_wins)),
            ("missed blocks in one", percent(self.missed_blocks)),
            ("allowed wins in one", percent(self.allowed_wins)),
            ("value accuracy", percent(self.value_accuracy)),
        ]
        heading = (f"{self.positions:,} positions", "mistakes", "95% interval")
        tables = [table([heading, *sets, *mean]), table(tactics)]
        if self.unsolved_moves:
            tables.append(
                f"The solver could judge {percent(1 - self.unsolved_moves)} of its moves, and the "
                "mistakes and the good moves are shares of those. The interval allows for the rest."
            )
        if self.stored_moves is not None:
            tables.append(
                f"The player is {network_and(self.stored_moves)}. These rates are without them."
            )
        return tables


def evaluate(
    player: PlayerLike,
    positions: str | PathLike[str] | Iterable[str] | None = None,
    *,
    ladder: bool = False,
    games: int | None = _LADDER_GAMES,
    env_id: "GameLike | None" = None,
    seed: int = 0,
) -> Evaluation:
    """Judge a player's moves against solved positions, as `c4ppo eval` does.

    Args:
        player: An agent, which plays its top move, a name, or a function.
        positions: A file of positions, or a list such as `["4453"]`. By default, the game's own.
        ladder: Also play each of the reference players.
        games: How many games against each of those. `None` is 100, or fewer in a slow game.
        env_id: The game. By default the network's, or else `c4`.
        seed: Fixes the ladder's games.
    """
    player, count = as_player(player), check_games(_LADDER_GAMES if games is None else games)
    game, left_out = game_to_play(player, env_id), []
    try:
        solved = scored_positions(game) if positions is None else given_positions(game, positions)
        rates = vars(_assessed(player, solved))
    except UnsolvedError as error:
        if positions is not None or not ladder:
            raise
        rates = {field.name: None for field in fields(Assessment)} | {"positions": 0}
        left_out.append(f"the mistakes, since {error}")
    if ladder and games is None and (count := games_for_ladder(game, count)) < _LADDER_GAMES:
        left_out.append(f"all but {count} games against each player, to save time: see --games")
    proof = agent.proof if (agent := agent_of(player)) else None
    return Evaluation(
        **rates,
        ladder=_climb_ladder(player, game, count, seed) if ladder else None,
        stored_moves=proof.stored_moves if proof else None,
        left_out=left_out or None,
    )


def _assessed(player: Player, positions: ScoredPositions) -> Assessment:
    with progress_of(len(positions), "positions", "solving") as progress:
        solved = with_scores(positions, progress)
    warn_of_false_claims(solved)
    with progress_of(len(solved), "positions") as progress:
        return assess(without_stored_moves(player), solved, progress)


def _climb_ladder(player: Player, game: Game, games: int, seed: int) -> dict[str, dict[str, Any]]:
    results, options = {}, {"opening_moves": 0, "seed": seed}
    for rung in ladder_of(game):
        with progress_of(games, "games", rung) as progress:
            rival = built_in_player(rung)
            result = match(player, rival, games, env_id=game, progress=progress, **options)
        results[rung] = result.to_json()
    return results
