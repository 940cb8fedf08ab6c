"""The supported interface. `c4ppo` itself offers these names."""

from c4ppo.agents.agent import Agent
from c4ppo.agents.planes import Planes
from c4ppo.agents.players.grammar import load_player, with_search
from c4ppo.agents.players.kaggle import kaggle_player
from c4ppo.agents.players.lineup import Lineup
from c4ppo.apps.export.export_agent import export_agent
from c4ppo.apps.notebook.play import play
from c4ppo.apps.notebook.review import review
from c4ppo.apps.report.write_report import write_report
from c4ppo.collect.data import RolloutData
from c4ppo.envs.make import make_aec_env, make_env
from c4ppo.evaluation.analyze import analyze
from c4ppo.evaluation.best_response import as_openspiel_policy
from c4ppo.evaluation.evaluate import evaluate
from c4ppo.evaluation.exploitability import exploitability
from c4ppo.evaluation.matches import match
from c4ppo.evaluation.proving.prove import prove
from c4ppo.games.batched import BatchedGame
from c4ppo.games.board.board_game import BoardGame
from c4ppo.league.archive import Archive
from c4ppo.league.profiles import novelty
from c4ppo.league.ranking import tournament
from c4ppo.learning.public import rollout, update_model
from c4ppo.ppo.gae import compute_gae
from c4ppo.ppo.objective import Objective
from c4ppo.ratings.rating import OpenSkillRating
from c4ppo.training.config import Config
from c4ppo.training.metrics_file import load_metrics
from c4ppo.training.trainer import Trainer, train

__all__ = [
    "Agent",
    "Archive",
    "BatchedGame",
    "BoardGame",
    "Config",
    "Lineup",
    "Objective",
    "OpenSkillRating",
    "Planes",
    "RolloutData",
    "Trainer",
    "analyze",
    "as_openspiel_policy",
    "compute_gae",
    "evaluate",
    "exploitability",
    "export_agent",
    "kaggle_player",
    "load_metrics",
    "load_player",
    "make_aec_env",
    "make_env",
    "match",
    "novelty",
    "play",
    "prove",
    "review",
    "rollout",
    "tournament",
    "train",
    "update_model",
    "with_search",
    "write_report",
]
