"""The supported interface. `c4ppo` itself offers these names."""

from c4ppo.agent.agent import Agent
from c4ppo.collect.data import RolloutData
from c4ppo.collect.rollout import rollout
from c4ppo.envs.make import make_aec_env, make_env
from c4ppo.evaluation.matches import match
from c4ppo.league.archive import Archive
from c4ppo.league.profiles import novelty
from c4ppo.league.rating import OpenSkillRating
from c4ppo.players.grammar import load_player
from c4ppo.players.lineup import Lineup
from c4ppo.ppo.gae import compute_gae
from c4ppo.ppo.update import update_model
from c4ppo.run.config import Config
from c4ppo.run.loop import train
from c4ppo.run.metrics_file import load_metrics

__all__ = [
    "Agent",
    "Archive",
    "Config",
    "Lineup",
    "OpenSkillRating",
    "RolloutData",
    "compute_gae",
    "load_metrics",
    "load_player",
    "make_aec_env",
    "make_env",
    "match",
    "novelty",
    "rollout",
    "train",
    "update_model",
]
