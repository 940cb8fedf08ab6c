"""Recorded games, replayed into side A's decisions. The opponent is part of the environment."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from c4ppo.agents.players.grammar import agent_of
from c4ppo.agents.players.player import Player, ask
from c4ppo.collect.distribution import pick
from c4ppo.collect.stepping import Table, play_games
from c4ppo.envs.illegal_moves import is_legal
from c4ppo.envs.make import make_env
from c4ppo.envs.turn import Turn
from c4ppo.evaluation.files.records import RecordedGame, game_of_record
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.support.errors import InputError

MAX_GAMES = 100_000
_GAMES_AT_ONCE = 4096


class Decisions(NamedTuple):
    """A row for each game and a column for each of side A's moves, padded with zeros.

    Games differ in length, and a game may even end before side A has had a move.
    """

    made: Tensor
    """False in the padding."""
    states: Tensor
    """What Q is fitted on: the observation, and the target's policy and value if it has one."""
    actions: Tensor
    logged: Tensor
    """The probability with which the move was chosen."""
    policy: Tensor
    """The target's probability for every move."""
    had_choice: Tensor
    returns: Tensor
    """Side A's result, (games,)."""
    pairs: Tensor
    """Games of one pair share their opening, so they are not independent, (games,)."""

    def select(self, games: Tensor) -> "Decisions":
        return Decisions(*(column[games] for column in self))


def replay(games: Sequence[RecordedGame], target: Player, own: Game | None = None) -> Decisions:
    """`own` has the rules, if the games are of the user's own."""
    if len(games) > MAX_GAMES:
        raise InputError(f"an estimate takes at most {MAX_GAMES:,} games, not {len(games):,}")
    if len({(game.game, game.dominant_sequence) for game in games}) > 1:
        raise InputError("the record has games with different rules")
    game = game_of_record(games[0], own, "the record")
    if game.has_chance or game.payoff_scale != 1:
        raise InputError(f"an estimate needs wins and losses with no chance, unlike {game.name}")
    starts = range(0, len(games), _GAMES_AT_ONCE)
    parts = [
        _replay(game, games[start : start + _GAMES_AT_ONCE], target, start) for start in starts
    ]
    return Decisions(*(torch.cat(columns) for columns in zip(*parts, strict=True)))


@torch.no_grad()
def _replay(game: Game, games: Sequence[RecordedGame], target: Player, skipped: int) -> Decisions:
    def require(sound: Tensor, fault: str) -> None:
        if not sound.all():
            raise InputError(
                f"game {skipped + int((~sound).nonzero()[0]) + 1} of the record {fault}"
            )

    count = len(games)
    moves = pad_sequence([torch.tensor([*g.actions(game), NO_MOVE]) for g in games], True, NO_MOVE)
    chances = pad_sequence(
        [torch.tensor([p or 0.0 for p in [*g.probabilities, 0]]) for g in games], True
    )
    facts = [(g.seat_of_a, g.opening_length, g.result, g.pair, len(g.probabilities)) for g in games]
    seats, openings, results, pairs, lengths = torch.tensor(facts).T
    require(lengths == (moves != NO_MOVE).sum(1), "does not have one probability for each move")
    env = make_env(game, count, seed=0)
    may_be_forfeited = torch.tensor([recorded.may_be_forfeited(game) for recorded in games])

    def decide(turn: Turn) -> Table:
        actions, logged = pick(moves, env.length), pick(chances, env.length)
        resigns = (actions == NO_MOVE) & may_be_forfeited
        moving = ~env.over & ~resigns
        require(~moving | (actions != NO_MOVE), "does not end as it says")
        require(~moving | is_legal(actions, turn.action_mask), "breaks the rules")
        made = moving & (env.seat == seats) & (env.length >= openings)
        require(~made | (logged > 0), "lacks side A's probabilities, as mcts leaves them")
        policy = torch.zeros(count, game.num_actions)
        states = torch.zeros(count, game.observation_size + game.num_actions + 1, dtype=torch.half)
        if len(rows := made.nonzero()[:, 0]):
            policy[rows], states[rows] = _consult(target, turn.select(rows))
        had_choice = turn.action_mask.sum(1) > 1
        step = (made, states, actions, logged, policy, had_choice)
        return dict(zip(Decisions._fields, step, strict=False)) | {"resigns": resigns}

    record = play_games(env, decide)
    require(env.length == lengths, "breaks the rules")
    require(env.totals == results, "does not end as it says")
    most = (game.max_moves + 1) // 2 if game.has_columns else game.max_moves  # turns may repeat
    columns = [_pack_left(record[name], record["made"], most) for name in Decisions._fields[:-2]]
    return Decisions._make([*columns, (results * (1 - 2 * seats)).float(), pairs])


def _pack_left(column: Tensor, made: Tensor, max_moves: int) -> Tensor:
    """From (plies, games, ...) to (games, decisions, ...), with zeros after the last decision."""
    plies, games = made.nonzero().T
    packed = column.new_zeros(column.shape[1], max_moves, *column.shape[2:])
    packed[games, made.cumsum(0)[plies, games] - 1] = column[plies, games]
    return packed


def _consult(target: Player, turn: Turn) -> tuple[Tensor, Tensor]:
    policy, told = ask(target, turn)
    if not told:
        raise InputError(f"{target} does not tell its probabilities, so it can't be estimated")
    agent, values = agent_of(target), torch.zeros(len(turn))
    if agent:
        values = agent.infer(turn.features(agent), turn.action_mask).values
    return policy, torch.cat([turn.obs, policy, values[:, None]], 1).half()
