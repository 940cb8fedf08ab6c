"""`rollout`: play games, and give each move and each payoff to the right player.

Two players share a board, so the row after a move usually belongs to the other player. PPO needs
each player's own trajectory: its move, its reward, and its next move. So a rollout first records
what happens on the boards, as tensors of (steps, boards), and then works out three things for each
move: the same player's next move, the reward, and the value to bootstrap from.

A seat is a side of the board: seat 0 moves first, and seat 1 second. The mover is the player whose
turn it is, and the learner is the agent that is being trained.
"""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent, require_agent
from c4ppo.agents.players.grammar import PlayerLike
from c4ppo.agents.players.lineup import Lineup
from c4ppo.agents.players.player import Turn
from c4ppo.collect.acting import MoveChooser
from c4ppo.collect.data import NO_ROW, RolloutData, row_checksums
from c4ppo.collect.seating import SELF_PLAY
from c4ppo.collect.stepping import Table, play_games, repeat
from c4ppo.envs.env import Env
from c4ppo.envs.make import as_env
from c4ppo.support.checked_once import while_unchanged
from c4ppo.support.settings import whole

if TYPE_CHECKING:
    from pettingzoo import AECEnv

_GAME_OVER, _CUT_OFF = -1, -2
"""Why a player has no next move: its game has ended, or the rollout has."""


@torch.no_grad()
def rollout(
    env: "Env | AECEnv",
    agent: Agent,
    opponent: PlayerLike | Lineup | None = None,
    *,
    num_steps: int | None = None,
    with_moves: bool = False,
) -> RolloutData:
    """Play games to learn from.

    Args:
        env: A batch of games or one AEC environment.
        agent: The learner. It samples its moves, and changes seats from game to game.
        opponent: A player or a `Lineup`. By default the learner has both seats.
        num_steps: How many moves to make on each board, going on where the last call stopped.
            By default the boards are reset, and each plays one whole game.
        with_moves: Also record, as `moves`, how each row's position came about.
    """
    env = as_env(env)
    require_agent(agent).check_plays(env.game)
    lineup = opponent if isinstance(opponent, Lineup) else Lineup([opponent])
    chooser = MoveChooser(env, agent, lineup, with_moves=with_moves)

    # Play. Each entry of `record` is (steps, boards, ...).
    with while_unchanged("layers", "weights"):  # so the network is checked once, not at each move
        if num_steps is None:
            env.reset()
            record = play_games(env, chooser.decide)
            final_values = torch.zeros(env.num_envs, device=env.device)
        else:
            record = repeat(chooser.take_step, whole("num_steps", num_steps, 1))
            turn = Turn.of(env)
            final_values = agent.infer(turn.features(agent), turn.action_mask).values
    _count_special_endings(env, record)

    # Follow each player's own moves through the record.
    seat, played, ended = record.pop("seat"), record.pop("played"), record.pop("ended")
    next_step = _next_own_move(seat, ended)
    record["agent_id"] = seat
    record["dones"] = next_step == _GAME_OVER
    record["next_row"] = _as_row_numbers(next_step, played)
    record["rewards"] = _rewards(seat, record.pop("results"), ended)
    first_player_totals = record["totals"]
    record["totals"] = torch.where(seat == 0, first_player_totals, -first_player_totals)
    record |= _bootstrap(env, record, next_step == _CUT_OFF, final_values)
    if env.game.has_hidden_information and num_steps is not None:
        # Drop the whole last step. Keeping only its finished games would bias the batch towards
        # moves that end a game, such as folding.
        record["awaits_reply"][-1] = True

    # Flatten it into one row for each move.
    rows = {name: column.flatten(0, 1) for name, column in record.items()}
    if num_steps is None:  # leave out the steps in which a finished game waited for the others
        rows = {name: column[played.flatten()] for name, column in rows.items()}
    rows["obs_checksum"] = row_checksums(rows["obs"])
    return RolloutData(**rows, feature_function=agent.features, source=chooser.seating.token)


def _next_own_move(seat: Tensor, ended: Tensor) -> Tensor:
    """For each move, the step at which the same player moves next, or `_GAME_OVER` or `_CUT_OFF`.

    It goes backwards through the steps, and remembers the last move that it has seen of each seat.
    """
    next_step = torch.empty_like(seat)
    upcoming = seat.new_full((2, seat.shape[1]), _CUT_OFF)  # for each seat and each board
    for step in reversed(range(len(seat))):
        mover = seat[step, None]
        upcoming = upcoming.masked_fill(ended[step], _GAME_OVER)
        next_step[step] = upcoming.gather(0, mover)
        upcoming = upcoming.scatter(0, mover, step)
    return next_step


def _rewards(seat: Tensor, payoffs: Tensor, ended: Tensor) -> Tensor:
    """For each move, the sum of its player's payoffs from that move until its next one.

    The game is zero-sum, so a payoff to the mover is minus that to the other player. That is how
    the loser of a game gets -1 for its last move, though the game ends on the winner's.
    """
    rewards = torch.empty_like(payoffs)
    owed = payoffs.new_zeros(2, seat.shape[1])  # each seat's payoffs that no move has received yet
    seats = torch.arange(2, device=seat.device)[:, None]
    for step in reversed(range(len(seat))):
        mover = seat[step, None]
        owed = owed.masked_fill(ended[step], 0)  # what came later was for the next game
        owed = owed + torch.where(seats == mover, payoffs[step], -payoffs[step])
        rewards[step] = owed.gather(0, mover)
        owed = owed.scatter(0, mover, 0)
    return rewards


def _bootstrap(env: Env, record: Table, is_cut_off: Tensor, final_values: Tensor) -> Table:
    """The value to bootstrap from, for each player's last move in a game that is still going.

    `final_values` has the value of each board's final position, for the player who is to move.

    - That player bootstraps from the value as it is.
    - In self-play with nothing hidden, the other player bootstraps from minus the value.
    - Otherwise minus the value would be wrong: against a weak opponent, the learner expects to win
      from either seat. The other player's move is marked `awaits_reply`, and is not trained on.
    """
    moves_next = is_cut_off & (record["agent_id"] == env.seat)
    waits = is_cut_off & ~moves_next
    can_negate = (record["opponent_id"] == SELF_PLAY) & (not env.game.has_hidden_information)
    uses_negated = waits & can_negate
    return {
        "bootstrap": final_values.where(moves_next, 0) - final_values.where(uses_negated, 0),
        "bootstraps_from_reply": uses_negated,
        "awaits_reply": waits & ~can_negate,
    }


def _as_row_numbers(next_step: Tensor, played: Tensor) -> Tensor:
    """Turn each step number into a row number of the flat table, which has only played moves."""
    row_numbers = (played.flatten().cumsum(0) - 1).view_as(played)
    return row_numbers.gather(0, next_step.clamp(min=0)).masked_fill(next_step < 0, NO_ROW)


def _count_special_endings(env: Env, record: Table) -> None:
    """Count, for the metrics, the endings that a game reports, such as `c4-dominant`'s extra win.

    Only games in which the learner moved first are counted. An entry `rates/NAME` is 1 where a game
    ended in that way, 0 where it ended in another, and NaN elsewhere.
    """
    for name in [name for name in record if name.startswith("rates/")]:
        is_self_play = record["opponent_id"] == SELF_PLAY
        learner_began = is_self_play | (record["is_learner"] == (record["seat"] == 0))
        events = record.pop(name)
        env.count(f"{name}/games", learner_began & ~events.isnan())
        env.count(name, learner_began & (events == 1))
