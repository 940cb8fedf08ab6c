"""Choosing a move on every board of a rollout: the learner's, or its opponent's."""

import torch
from torch import Tensor

from c4ppo.collect import distribution
from c4ppo.collect.protocols import Environment, Opponents, Policy, Turn
from c4ppo.collect.seating import SELF_PLAY
from c4ppo.collect.stepping import Table, restart, step


class MoveChooser:
    """Chooses the moves of the learner and of its opponents, on all the boards of a batch."""

    def __init__(
        self, env: Environment, agent: Policy, lineup: Opponents, *, with_moves: bool
    ) -> None:
        self.env, self.agent, self.with_moves = env, agent, with_moves
        self.seating, self.lineup = env.seating, lineup
        self.opponent_ids = self.seating.ids_of(lineup.players)
        self.opponent_shares = torch.tensor(lineup.weights, device=env.device)

    def take_step(self) -> Table:
        """Restart the games that are over, and then make one move on each board."""
        restart_games, make_moves = restart, step
        # Only pure self-play is compiled, since every new opponent would need a new compilation.
        if self.env.is_traceable and not self.seating.opponents:
            restart_games = self.agent.maybe_compiled(restart)
            make_moves = self.agent.maybe_compiled(step)
        self.env.prepare_restart()
        turn = restart_games(self.env)
        # These two stay outside the compiled step. The features are compiled separately, and
        # torch.compile can't trace a random generator.
        features, draws = turn.features(self.agent), self._random_numbers()
        return make_moves(self.env, self._choose, turn, features, draws)

    def decide(self, turn: Turn) -> Table:
        """Choose the moves without making them, for `play_games`, which steps the games itself."""
        return self._choose(turn, turn.features(self.agent), self._random_numbers())

    def _random_numbers(self) -> Tensor:
        """Two for each board: one picks the opponent if a game begins, and one picks the move."""
        env = self.env
        return torch.rand(2, env.num_envs, generator=env.generator, device=env.device)

    def _choose(self, turn: Turn, features: Tensor, draws: Tensor) -> Table:
        """Sample an action on each board, and return it with what PPO stores about it."""
        env, seating = self.env, self.seating
        # An opponent is drawn for every board, but only a game that has just begun takes it.
        drawn = distribution.sample_by(draws[0], self.opponent_shares.expand(env.num_envs, -1))
        seating.seat_new_games(env.resets, self.opponent_ids[drawn])
        is_learner = seating.learner_has(env.seat)
        # Unless illegal moves are masked, the learner may choose one. An opponent never may.
        mask = env.choices(turn.action_mask).where(is_learner[:, None], turn.action_mask)

        # The learner values every position, also those in which its opponent is to move.
        prediction = self.agent.infer(features, mask)
        log_probs = prediction.log_probs
        probabilities = distribution.probabilities_of(log_probs)
        optional_columns: Table = {}
        if seating.opponents:
            is_opponent = ~env.over & ~is_learner
            their_probabilities, optional_columns = self._ask_opponents(turn, is_opponent)
            their_log_probs = distribution.log_probs_of(their_probabilities)
            probabilities = torch.where(is_opponent[:, None], their_probabilities, probabilities)
            log_probs = torch.where(is_opponent[:, None], their_log_probs, log_probs)
        if not hasattr(self.agent.features, "to_observations"):
            optional_columns["obs"] = turn.obs
        if self.with_moves:
            optional_columns["moves"] = turn.moves.short()

        actions = distribution.sample_by(draws[1], probabilities)
        return optional_columns | {
            "episode": seating.episode,
            "features": features,
            "action_masks": mask,
            "actions": actions,
            "logprobs": distribution.pick(log_probs, actions),
            "values": prediction.best_values,
            "logits": log_probs,
            "opponent_id": seating.opponent_id,
            "is_learner": is_learner,
        }

    def _ask_opponents(self, turn: Turn, is_opponent: Tensor) -> tuple[Tensor, Table]:
        """The opponents' move probabilities, on the boards where one of them is to move.

        The second result has the mask `resigns`, of the boards on which one gives up instead.
        """
        mover_ids = self.seating.opponent_id.where(is_opponent, SELF_PLAY)
        probabilities = self.lineup.ask(self.seating.opponents, mover_ids, turn)
        resigns = is_opponent & ~probabilities.any(1)
        # Sampling needs some move there, which is not played.
        return probabilities + resigns[:, None] * turn.action_mask, {"resigns": resigns}
