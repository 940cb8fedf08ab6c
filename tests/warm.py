"""What the fork server does once, so that no process that a test starts has to do it again."""

import gc

from c4ppo import Agent, make_env, rollout, update_model
from c4ppo.apps.cli import commands  # noqa: F401
from c4ppo.apps.report import page  # noqa: F401
from c4ppo.learning.learner import optimizer_for

env = make_env(num_envs=2)
agent = Agent(env)
update_model(
    agent, optimizer_for(agent, 0.01), rollout(env, agent, num_steps=2)
)  # loads the kernels
gc.freeze()
