"""The settings of training for a proof."""

from typing import Annotated

from pydantic import Field

from c4ppo.support.settings import Count, NonNegative, Settings, Share, UsedIf

_WITH_WALKS = UsedIf(lambda c: c.hole_replay or c.prove, "without hole_replay or prove")


class ProofSettings(Settings):
    """Holes and proofs"""

    hole_replay: Share = 0.0
    """The share that start within a game that beats the learner's top moves, found by a walk."""
    correction_coef: Annotated[NonNegative, _WITH_WALKS] = 0.1
    """The weight of a loss towards the best moves where those games were thrown away."""
    hold_coef: Annotated[NonNegative, _WITH_WALKS] = 0.0
    """The weight of a loss that keeps the walk's other moves, so that no new holes open."""
    walk_share: Annotated[float, Field(gt=0, lt=1), _WITH_WALKS] = 0.2
    """About this share of the run's time goes to the walks."""
    walk_positions: Annotated[Count, _WITH_WALKS] = 100_000
    """A seat's walk meets at most about so many positions. With prove, that grows as needed."""
    prove: bool = False
    """Keep the network with the fewest lost positions, and stop once a whole walk finds none."""
    correct_draws: Annotated[bool, _WITH_WALKS] = False
    """In a seat that can force a win, treat the draws that a walk finds as it treats losses."""
    store_moves: Annotated[bool, UsedIf(lambda c: c.prove, "without prove")] = False
    """End in a proof, by storing the moves that training has left wrong, as c4ppo prove does."""
