"""Recorded games, replayed into side A's decisions. The opponent is part of the environment."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from c4ppo.envs.game import NO_MOVE
from c4ppo.envs.make import make_env
from c4ppo.envs.wrappers import is_legal
from c4ppo.errors import InputError
from c4ppo.evaluation.records import RecordedGame
from c4ppo.players.grammar import agent_of
from c4ppo.players.player import Player, Turn, ask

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


def replay(games: Sequence[RecordedGame], target: Player) -> Decisions:
    if len(games) > MAX_GAMES:
        raise InputError(f"an estimate takes at most {MAX_GAMES:,} games, not {len(games):,}")
    if len({game.rules for game in games}) > 1:
        raise InputError("the record has games with different rules")
    starts = range(0, len(games), _GAMES_AT_ONCE)
    parts = [_replay(games[start : start + _GAMES_AT_ONCE], target, start) for start in starts]
    return Decisions(*(torch.cat(columns) for columns in zip(*parts, strict=True)))


@torch.no_grad()
def _replay(games: Sequence[RecordedGame], target: Player, skipped: int) -> Decisions:
    def require(sound: Tensor, fault: str) -> None:
        if not sound.all():
            raise InputError(
                f"game {skipped + int((~sound).nonzero()[0]) + 1} of the record {fault}"
            )

    rules, count = games[0].rules, len(games)
    moves = pad_sequence([torch.tensor(game.actions).long() for game in games], True, NO_MOVE)
    chances = pad_sequence([torch.tensor([p or 0.0 for p in g.probabilities]) for g in games], True)
    facts = [(g.seat_of_a, g.opening_length, g.result, g.pair, len(g.probabilities)) for g in games]
    seats, openings, results, pairs, lengths = torch.tensor(facts).T
    require(lengths == (moves != NO_MOVE).sum(1), "does not have one probability for each move")

    shape, width = (
        (count, (rules.max_moves + 1) // 2),
        rules.observation_size + rules.num_actions + 1,
    )
    table = Decisions(
        made=torch.zeros(shape, dtype=torch.bool),
        states=torch.zeros(*shape, width, dtype=torch.half),
        actions=torch.zeros(shape, dtype=torch.long),
        logged=torch.zeros(shape),
        policy=torch.zeros(*shape, rules.num_actions),
        had_choice=torch.zeros(shape, dtype=torch.bool),
        returns=(results * (1 - 2 * seats)).float(),
        pairs=pairs,
    )
    env, outcomes = make_env(rules, count, seed=0), torch.zeros(count)
    for ply, move in enumerate(moves.T):
        require(
            torch.where(env.over, move == NO_MOVE, is_legal(move, env.legal())), "breaks the rules"
        )
        deciding = ~env.over & (seats == ply % 2) & (openings <= ply)
        require(
            ~deciding | (chances[:, ply] > 0), "lacks side A's probabilities, as mcts leaves them"
        )
        if len(rows := deciding.nonzero()[:, 0]):
            turn, cell = Turn.of(env).select(rows), (rows, table.made[rows].sum(1))
            table.policy[cell], table.states[cell] = _consult(target, turn)
            table.actions[cell], table.logged[cell] = move[rows], chances[rows, ply]
            table.made[cell], table.had_choice[cell] = True, turn.action_mask.sum(1) > 1
        outcomes += (-1) ** ply * env.step(move)[0]
    require(env.over & (outcomes == results), "does not end as it says")
    return table


def _consult(target: Player, turn: Turn) -> tuple[Tensor, Tensor]:
    policy, told = ask(target, turn)
    if not told:
        raise InputError(f"{target} does not tell its probabilities, so it can't be estimated")
    agent, values = agent_of(target), torch.zeros(len(turn))
    if agent:
        values = agent(turn.features(agent), turn.action_mask).values
    return policy, torch.cat([turn.obs, policy, values[:, None]], 1).half()
