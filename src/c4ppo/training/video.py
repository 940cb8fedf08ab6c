"""What `capture_video` saves."""

from pathlib import Path

from c4ppo.agents.agent import Agent
from c4ppo.envs.animation import animation_of
from c4ppo.evaluation.matches import match
from c4ppo.games.game import NO_MOVE
from c4ppo.support.files import GIF_MARK, check_can_write, write_atomically


def check_can_save_video(path: Path) -> None:
    check_can_write(path, "c4ppo's animation", GIF_MARK)


def save_video(agent: Agent, path: Path) -> None:
    """A game of the agent against itself, as in a match with no opening."""
    check_can_save_video(path)
    games = match(agent, agent, 2, opening_moves=0).games
    moves = [move for move in games.moves[0].tolist() if move != NO_MOVE]
    write_atomically(path, animation_of(agent.game, moves, int(games.seeds[0])))
