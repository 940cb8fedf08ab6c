"""`collect`: play games, and give each move and each payoff to the right player.

Two players share a board, so the row after a move usually belongs to the other player. PPO needs
each player's own trajectory: its move, its reward, and its next move. So a rollout first records
what happens on the boards, as tensors of (steps, boards), and then works out three things for each
move: the same player's next move, the reward, and the value to bootstrap from.

A seat is a side of the board: seat 0 moves first, and seat 1 second. The mover is the player whose
turn it is, and the learner is the agent that is being trained.
"""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.collect.acting import MoveChooser
from c4ppo.collect.data import NO_ROW, RolloutData, row_checksums
from c4ppo.collect.protocols import Environment, Opponents, Policy
from c4ppo.collect.seating import SELF_PLAY
from c4ppo.collect.stepping import Table, play_games, repeat
from c4ppo.support.checked_once import while_unchanged

_GAME_OVER, _CUT_OFF = -1, -2
"""Why a player has no next move: its game has ended, or the rollout has."""


@torch.no_grad()
def collect(
    env: Environment,
    agent: Policy,
    lineup: Opponents,
    num_steps: int | None,
    *,
    with_moves: bool = False,
) -> RolloutData:
    """Make `num_steps` moves on each board, or else reset the boards and play one whole game."""
    chooser = MoveChooser(env, agent, lineup, with_moves=with_moves)

    # Play. Each entry of `record` is (steps, boards, ...).
    with while_unchanged("layers", "weights"):  # so the network is checked once, not at each move
        if num_steps is None:
            env.reset()
            record = play_games(env, chooser.decide)
            final_values = torch.zeros(env.num_envs, device=env.device)
        else:
            record = repeat(chooser.take_step, num_steps)
            turn = env.turn()
            final_values = agent.infer(turn.features(agent), turn.action_mask).best_values
    _count_special_endings(env, record)

    # Follow each player's own moves through the record.
    seat, played, ended = record.pop("seat"), record.pop("played"), record.pop("ended")
    next_step = _next_own_move(seat, ended)
    record["agent_id"] = seat
    record["dones"] = next_step == _GAME_OVER
    record["next_row"] = _as_row_numbers(next_step, played)
    record["rewards"] = _rewards(seat, record.pop("results"), ended, next_step)
    first_player_totals = record["totals"]
    record["totals"] = torch.where(seat == 0, first_player_totals, -first_player_totals)
    record |= _bootstrap(env, record, next_step == _CUT_OFF, final_values)
    if env.hides_something and num_steps is not None:
        # Drop the whole last step. Keeping only its finished games would bias the batch towards
        # moves that end a game, such as folding.
        record["awaits_reply"][-1] = True

    # Flatten it into one row for each move.
    rows = {name: column.flatten(0, 1) for name, column in record.items()}
    if num_steps is None:  # leave out the steps in which a finished game waited for the others
        rows = {name: column[played.flatten()] for name, column in rows.items()}
    return rollout_of(rows, agent, chooser.seating.token)


def rollout_of(rows: Table, agent: Policy, source: object) -> RolloutData:
    """Where the features tell the observations, those are made only if someone reads them."""
    features: Any = agent.features
    of_obs: dict[str, Any] = (
        {"obs_checksum": row_checksums(rows["obs"])}
        if "obs" in rows
        else {"obs": partial(features.to_observations, rows["features"])}
    )
    return RolloutData(**rows | of_obs, feature_function=features, source=source)


def _next_own_move(seat: Tensor, ended: Tensor) -> Tensor:
    """For each move, the step of the same player's next one, or `_GAME_OVER` or `_CUT_OFF`."""
    of_first, of_second = (_next_step_with(seat == player) for player in (0, 1))
    next_step = torch.where(seat == 0, of_first, of_second)
    ends_before = ended | (_next_step_with(ended) < next_step)
    next_step = next_step.masked_fill(next_step == len(seat), _CUT_OFF)
    return next_step.masked_fill(ends_before, _GAME_OVER)


def _rewards(seat: Tensor, payoffs: Tensor, ended: Tensor, next_step: Tensor) -> Tensor:
    """For each move, the sum of its player's payoffs from that move until its next one.

    The game is zero-sum, so a payoff to the mover is minus that to the other player. That is how
    the loser of a game gets -1 for its last move, though the game ends on the winner's.
    """
    sign = 1 - 2 * seat  # from the mover's payoffs to the first player's, and back
    paid_before = F.pad((sign * payoffs).double().cumsum(0), (0, 0, 1, 0))
    starts_game = F.pad(ended[:-1], (0, 0, 1, 0))
    # With no next move, the sum stops where the board's next game starts, or the rollout ends.
    until = next_step.where(next_step >= 0, _next_step_with(starts_game))
    return (sign * (paid_before.gather(0, until) - paid_before[:-1])).float() + 0.0  # never -0.0


def _next_step_with(events: Tensor) -> Tensor:
    """For each step of each board, the first later step with an event, or else the step count.

    A loop backwards through the steps would be plainer, but a GPU would wait for each turn of it.
    """
    count = len(events)
    steps = torch.arange(count, device=events.device)[:, None].where(events, count)
    from_here_on = steps.flip(0).cummin(0).values.flip(0)
    return F.pad(from_here_on[1:], (0, 0, 0, 1), value=count)


def _bootstrap(env: Environment, record: Table, is_cut_off: Tensor, final_values: Tensor) -> Table:
    """The value to bootstrap from, for each player's last move in a game that is still going.

    `final_values` has the value of each board's final position, for the player who is to move.

    - That player bootstraps from the value as it is.
    - In self-play with nothing hidden, the other player bootstraps from minus the value.
    - Otherwise minus the value would be wrong: against a weak opponent, the learner expects to win
      from either seat. The other player's move is marked `awaits_reply`, and is not trained on.
    """
    moves_next = is_cut_off & (record["agent_id"] == env.seat)
    waits = is_cut_off & ~moves_next
    can_negate = (record["opponent_id"] == SELF_PLAY) & (not env.hides_something)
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


def _count_special_endings(env: Environment, record: Table) -> None:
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
