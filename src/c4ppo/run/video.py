"""What `capture_video` saves."""

from pathlib import Path

from c4ppo.agent.agent import Agent
from c4ppo.envs.game import CONNECT_FOUR, NO_MOVE
from c4ppo.envs.pictures import animation
from c4ppo.envs.position import Position
from c4ppo.evaluation.matches import match
from c4ppo.storage import write_atomically


def save_video(agent: Agent, path: Path) -> None:
    """The agent's top moves against themselves, from the empty board."""
    if agent.game.shares_board(CONNECT_FOUR):
        moves = match(agent, agent, 2, opening_moves=0).games.moves[0]
        write_atomically(path, animation(Position.of(moves[moves != NO_MOVE].tolist())))
