"""Generalized advantage estimation along each player's own moves."""

import torch
from torch import Tensor

from c4ppo.collect.data import NO_ROW, RolloutData
from c4ppo.collect.seating import SELF_PLAY
from c4ppo.support import devices

GAMMA, GAE_LAMBDA = 1.0, 0.7


def discounted_sums(terms: Tensor, next_row: Tensor, discount: Tensor | float) -> Tensor:
    """Solve `x[i] = terms[i] + discount * x[next_row[i]]`, where a link of -1 adds nothing.

    Each pass doubles how far every link reaches, so the passes grow with the logarithm of the
    number of rows. A CPU stops once all links have ended; a GPU would have to wait to see that.
    """
    weights = discount * (next_row != NO_ROW).to(terms.dtype)
    links = next_row.clamp(min=0)
    for _ in range(len(terms).bit_length()):
        terms = terms + torch.where(weights > 0, weights * terms[links], 0)
        weights, links = weights * weights[links], links[links]
        if not devices.on_accelerator(weights) and not weights.any():
            break
    return terms


def compute_gae(
    data: RolloutData, gamma: float = GAMMA, gae_lambda: float = GAE_LAMBDA
) -> tuple[Tensor, Tensor]:
    """Each row's advantage and value target, (rows,) each.

    With `'` for the same player's next move in the same game:

        advantage = delta + gamma * gae_lambda * advantage'

    A move that awaits its reply has no advantage, and lends only its value to earlier moves.
    """
    links = data.next_row.masked_fill(data.dones, NO_ROW)
    advantages = discounted_sums(td_errors(data, gamma), links, gamma * gae_lambda)
    return advantages, advantages + data.values


def td_errors(data: RolloutData, gamma: float) -> Tensor:
    """`delta = reward + gamma * value' - value` for each row, or 0 where it awaits its reply."""
    next_values = torch.where(data.next_row == NO_ROW, data.bootstrap, data.values[data.next_row])
    # A bootstrap from the other player's expected win is not discounted again. The loser gets its
    # -1 one move before the winner gets its +1, so both lie equally many own moves ahead.
    needs_no_discount = data.bootstraps_from_reply & (next_values < 0)
    next_values = next_values.where(needs_no_discount, gamma * next_values)
    deltas = data.rewards + next_values.masked_fill(data.dones, 0) - data.values
    return deltas.masked_fill(data.awaits_reply, 0)


def through_replies(data: RolloutData, gamma: float, gae_lambda: float) -> tuple[Tensor, Tensor]:
    """`compute_gae` for values that already look a move ahead, in a game that hides nothing.

    In self-play the other player's value is then as good as one's own, so each move links to its
    reply. `gamma` and `gae_lambda` count for two moves. The value target takes the look-ahead as
    its first step, so it moves only part of the way along the advantage.
    """
    gamma_a_move, lambda_a_move = gamma**0.5, gae_lambda**0.5
    in_order = data.episode.argsort(stable=True)
    reply = torch.empty_like(in_order).scatter_(0, in_order, in_order.roll(-1))
    is_later = reply > torch.arange(len(reply), device=reply.device)
    has_reply = is_later & (data.episode[reply] == data.episode) & (data.opponent_id == SELF_PLAY)
    sign = 1 - 2 * data.agent_id  # to the first player's side, and back
    values, rewards = sign * data.values, sign * data.rewards * ~data.dones
    deltas = rewards + gamma_a_move * values[reply] - values
    deltas = deltas.where(has_reply, sign * td_errors(data, gamma))
    links = reply.where(has_reply, data.next_row.masked_fill(data.dones, NO_ROW))
    discounts = torch.where(has_reply, gamma_a_move * lambda_a_move, gamma * gae_lambda)
    advantages = sign * discounted_sums(deltas, links, discounts)
    return advantages, data.values + lambda_a_move * advantages
