"""Which components a run's settings ask for. Nothing else in a run names them."""

from c4ppo.agents.agent import Agent
from c4ppo.envs.env import Env
from c4ppo.evaluation.best_response import is_quick_to_exploit
from c4ppo.support.ranks import Ranks
from c4ppo.support.seeding import derive_seed
from c4ppo.training.components.component import Component
from c4ppo.training.components.exact import ExactMixture, Exploitability, Plans
from c4ppo.training.components.mistakes import Mistakes
from c4ppo.training.components.proof.training import ProofTraining
from c4ppo.training.components.replay.replay import Replay
from c4ppo.training.components.rounds import Rounds
from c4ppo.training.config import Config


def components_for(config: Config, env: Env, agent: Agent, ranks: Ranks) -> list[Component]:
    """In the order in which they are called."""
    game, seed = env.game, derive_seed(config.seed, ranks.rank)
    components: list[Component] = []
    if config.psro:
        components.append(Rounds())
    if (replay := Replay(config, env, config.gamma, seed)).memories:
        components.append(replay)
    if config.hole_replay or config.prove:
        components.append(ProofTraining(config, game, seed, replay.remember_lost_games))
    if ranks.leads and is_quick_to_exploit(game):
        plans = Plans()
        components += [ExactMixture(plans), Exploitability(plans)]
    if ranks.leads and game.extras.scored_positions:
        components.append(Mistakes(game, agent))
    return components
