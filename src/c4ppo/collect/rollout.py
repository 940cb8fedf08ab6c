"""The collector: it plays games, and gives each move and each result to the right player."""

from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo import devices
from c4ppo.agent import distribution
from c4ppo.agent.agent import Agent, require_agent
from c4ppo.collect.data import NO_ROW, RolloutData
from c4ppo.envs.env import Env
from c4ppo.envs.make import as_env
from c4ppo.envs.seating import SELF_PLAY
from c4ppo.players.grammar import PlayerLike
from c4ppo.players.lineup import Lineup
from c4ppo.players.player import Player, Turn, ask_each
from c4ppo.players.simple import NetworkPlayer
from c4ppo.settings import whole

if TYPE_CHECKING:
    from pettingzoo import AECEnv

Table = dict[str, Tensor]


@torch.no_grad()
def rollout(
    env: "Env | AECEnv",
    agent: Agent,
    opponent: PlayerLike | Lineup | None = None,
    *,
    num_steps: int | None = None,
) -> RolloutData:
    """Play games to learn from.

    Args:
        env: A batch of games or one AEC environment.
        agent: The learner. It samples its moves, and changes seats from game to game.
        opponent: A player or a `Lineup`. By default the learner has both seats.
        num_steps: How many moves to make on each board, going on where the last call stopped.
            By default the boards are reset, and each plays one whole game.
    """
    env = as_env(env)
    require_agent(agent).check_plays(env.game)
    num_steps = None if num_steps is None else whole("num_steps", num_steps, 1)
    lineup = opponent if isinstance(opponent, Lineup) else Lineup([opponent])
    ids = env.seating.enrol(lineup.players)
    weights = torch.tensor(lineup.weights, device=env.device).expand(env.num_envs, -1)

    def seat_new_games() -> None:
        env.seating.fill(ids[distribution.sample(weights, env.generator)])

    grid: Table = {}
    if num_steps is None:
        env.reset()
        seat_new_games()
        steps = []
        while not env.over.all():
            steps.append(_step(env, agent))
        grid = {name: torch.stack([step[name] for step in steps]) for name in steps[0]}
        cut_values = torch.zeros(env.num_envs, device=env.device)
    else:
        for index in range(num_steps):
            env.reset(env.over)
            seat_new_games()
            for name, column in _step(env, agent).items():  # stacking would take twice the memory
                if not index:
                    grid[name] = column.new_empty(num_steps, *column.shape)
                grid[name][index] = column
        cut_values = agent.predict(env.observe(), env.legal()).values

    played = grid["played"]
    rows = {name: column.flatten(0, 1) for name, column in _by_player(grid, cut_values).items()}
    if num_steps is None:
        rows = {name: column[played.flatten()] for name, column in rows.items()}
    return RolloutData(**rows, feature_function=agent.features, source=env.seating.token)


def _step(env: Env, agent: Agent) -> Table:
    """One move on each unfinished board."""
    seating, turn, seat, played = env.seating, Turn.of(env), env.seat, ~env.over
    is_learner = seating.learner_has(seat)
    mask = turn.action_mask
    if env.illegal_moves != "mask":
        mask = mask | is_learner[:, None]
    features = turn.features(agent)
    logits, values, _ = agent(features, mask)
    probabilities = logits.exp()
    if seating.opponents:
        answers = played & ~is_learner
        theirs = _replies(seating.opponents, seating.opponent_id.where(answers, SELF_PLAY), turn)
        probabilities = theirs.where(answers[:, None], probabilities)
        logits = theirs.log().clamp(min=distribution.MASKED).where(answers[:, None], logits)
    actions = distribution.sample(probabilities, env.generator)
    results, ended = env.step(actions)
    return {
        "episode": seating.episode,
        "agent_id": seat,
        "obs": turn.obs,
        "features": features,
        "action_masks": mask,
        "actions": actions,
        "logprobs": distribution.pick(logits, actions),
        "values": values,
        "logits": logits,
        "opponent_id": seating.opponent_id,
        "is_learner": is_learner,
        "played": played,
        "results": results,
        "ended": ended,
    }


def _replies(opponents: dict[int, Player], who: Tensor, turn: Turn) -> Tensor:
    """The probabilities of each board's opponent. Rows where `who` names none are left at 0."""
    networks = all(isinstance(player, NetworkPlayer) for player in opponents.values())
    if not (networks and devices.is_remote(who)):
        return ask_each(opponents, who, turn)[0]
    # Sorting the boards by opponent would make the host wait, so each answers on all of them.
    answers = [
        player(turn).to(who.device) * (who == key)[:, None] for key, player in opponents.items()
    ]
    return torch.stack(answers).sum(0)


def _by_player(grid: Table, cut_values: Tensor) -> Table:
    """Turn what happened on the boards into what happened to each player.

    Turns alternate, so a move's reply is one step on, and its player's next move is two.

    Args:
        grid: What `_step` returned, (steps, boards, ...).
        cut_values: The value of each board after the last step, for its player to move.
    """
    played, results, ended = (grid.pop(name) for name in ("played", "results", "ended"))
    grid["rewards"] = results - _later(results, 1, 0) * ~ended
    grid["dones"] = dones = ended | _later(ended, 1, False)
    row = (played.flatten().cumsum(0) - 1).view_as(played)
    grid["next_row"] = _later(row, 2, NO_ROW).masked_fill(dones, NO_ROW)

    # Only in self-play is one seat's value minus the other's: against `random`, both are high.
    self_play = grid["opponent_id"][-1] == SELF_PLAY
    bootstrap, awaits_reply = torch.zeros_like(results), torch.zeros_like(played)
    bootstrap[-2:-1] = cut_values
    bootstrap[-1] = -cut_values * self_play
    awaits_reply[-1] = ~self_play
    grid["bootstrap"], grid["awaits_reply"] = bootstrap.masked_fill(dones, 0), awaits_reply & ~dones
    grid["bootstraps_from_reply"] = torch.zeros_like(played)
    grid["bootstraps_from_reply"][-1] = self_play & ~dones[-1]
    return grid


def _later(column: Tensor, steps: int, fill: float) -> Tensor:
    """Each board's entry so many steps on, or `fill` past the rollout's end."""
    return F.pad(column, (0, 0, 0, steps), value=fill)[steps:]
