"""Checks on a user's rules, which are made in every position, since trial games miss rare ones."""

import torch
from torch import Tensor

from c4ppo.support.errors import InputError

ROUNDING, NEGLIGIBLE = 1e-6, 1e-3
"""As shares of the largest payoff: what is left where payoffs cancel, and a token's size."""


def final_payoffs(paid: Tensor, max_payoff: float, name: str) -> Tensor:
    """What finished games have paid in all, with a draw's rounding error taken off.

    Solvers and proofs go by the sign, so a token payoff for a draw would pass for a win. A whole
    number is no token: it may be one chip of thousands.
    """
    if not paid.isfinite().all():
        raise InputError(f"a game of {name} paid NaN or infinity")
    is_whole, shares = paid == paid.round(), paid.abs() / max_payoff
    is_token = ~is_whole & (shares > ROUNDING) & (shares <= NEGLIGIBLE * (1 + ROUNDING))
    if is_token.any():
        raise InputError(
            f"a game of {name} paid {float(paid[is_token][0].abs()):.3g}, which is negligible "
            f"beside its max_payoff of {max_payoff:g}, and yet would count as a win: a draw pays 0"
        )
    return torch.where(is_whole | (shares > ROUNDING), paid, 0)


def stuck_game(name: str, moves: int, board: object) -> InputError:
    where = f" ({' / '.join(board.strip().splitlines())})" if isinstance(board, str) else ""
    return InputError(
        f"{name} has no legal move in a position after {moves} moves{where}, though the game is "
        "not over: end it there, or give the player a pass"
    )
