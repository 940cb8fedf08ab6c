"""Choosing a move on every board of a rollout: the learner's, or its opponent's."""

import torch
from torch import Tensor

from c4ppo.agents import distribution
from c4ppo.agents.agent import Agent
from c4ppo.agents.players.lineup import Lineup
from c4ppo.agents.players.player import Bot, Player, Turn, ask_each, uniform_over
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.collect.seating import SELF_PLAY, seating_of
from c4ppo.collect.stepping import Table, restart, step
from c4ppo.envs.env import Env
from c4ppo.support import devices


class MoveChooser:
    """The learner and its opponents, at the boards of one batch."""

    def __init__(self, env: Env, agent: Agent, lineup: Lineup, *, with_moves: bool) -> None:
        self.env, self.agent, self.with_moves = env, agent, with_moves
        self.seating = seating_of(env)
        self.opponent_ids = self.seating.ids_of(lineup.players)
        self.opponent_shares = torch.tensor(lineup.weights, device=env.device)

    def take_step(self) -> Table:
        """Start anew the games that are over, and then make one move on each board."""
        restart_games, make_moves = restart, step
        if self.env.is_traceable and not self.seating.opponents:  # each would be compiled anew
            restart_games = self.agent.maybe_compiled(restart)
            make_moves = self.agent.maybe_compiled(step)
        self.env.openings.prepare()
        turn = restart_games(self.env)
        # These two stay outside the compiled step. The features have a kernel or a graph of their
        # own, and a graph can't hold a generator.
        features, draws = turn.features(self.agent), self._draw()
        return make_moves(self.env, self._choose, turn, features, draws)

    def decide(self, turn: Turn) -> Table:
        """The moves, for a loop that steps the games itself."""
        return self._choose(turn, turn.features(self.agent), self._draw())

    def _draw(self) -> Tensor:
        """Two random numbers for each board: for a new game's opponent, and for the move."""
        env = self.env
        return torch.rand(2, env.num_envs, generator=env.generator, device=env.device)

    def _choose(self, turn: Turn, features: Tensor, draws: Tensor) -> Table:
        """The `actions`, with all that PPO needs to know of them."""
        env, seating = self.env, self.seating
        drawn = distribution.sample_by(draws[0], self.opponent_shares.expand(env.num_envs, -1))
        seating.seat_new_games(env, self.opponent_ids[drawn])
        is_learner = seating.learner_has(env.seat)
        mask = env.choices(turn.action_mask).where(is_learner[:, None], turn.action_mask)

        # The learner values every position, also those in which its opponent is to move.
        log_probs, values, _, _ = self.agent.infer(features, mask)
        probabilities = log_probs.softmax(1)
        more: dict[str, Tensor] = {}
        if seating.opponents:
            is_opponent = ~env.over & ~is_learner
            theirs, more = self._ask_opponents(turn, is_opponent)
            probabilities = theirs.where(is_opponent[:, None], probabilities)
            their_log_probs = theirs.log().clamp(min=distribution.MASKED)
            log_probs = their_log_probs.where(is_opponent[:, None], log_probs)
        if self.with_moves:
            more["moves"] = turn.moves.short()

        actions = distribution.sample_by(draws[1], probabilities)
        return more | {
            "episode": seating.episode,
            "obs": turn.obs,
            "features": features,
            "action_masks": mask,
            "actions": actions,
            "logprobs": distribution.pick(log_probs, actions),
            "values": values,
            "logits": log_probs,
            "opponent_id": seating.opponent_id,
            "is_learner": is_learner,
        }

    def _ask_opponents(self, turn: Turn, is_opponent: Tensor) -> tuple[Tensor, Table]:
        """Their probabilities on those boards and, if any can forfeit, the mask `resigns`."""
        opponents = self.seating.opponents
        who = self.seating.opponent_id.where(is_opponent, SELF_PLAY)
        theirs = _probabilities_of(opponents, who, turn)
        if not any(isinstance(player, Bot) for player in opponents.values()):
            return theirs, {}
        resigns = is_opponent & ~theirs.any(1)
        return uniform_over(turn.action_mask).where(resigns[:, None], theirs), {"resigns": resigns}


def _probabilities_of(opponents: dict[int, Player], who: Tensor, turn: Turn) -> Tensor:
    """Each board's row comes from the opponent that `who` names. Any other row is 0."""
    are_networks = all(isinstance(player, NetworkPlayer) for player in opponents.values())
    if not (are_networks and devices.on_accelerator(who)):
        return ask_each(opponents, who, turn)[0]
    # Sorting the boards by opponent would make the host wait, so each answers on all of them.
    answers = [
        player(turn).to(who.device) * (who == key)[:, None] for key, player in opponents.items()
    ]
    return torch.stack(answers).sum(0)
