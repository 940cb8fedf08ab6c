import numpy as np
import pytest
import torch

from c4ppo import Agent, make_env, rollout
from c4ppo.agent.distribution import masked_log_probs
from c4ppo.players.search import lines_weights
from c4ppo.rules.batches import from_observations
from c4ppo.rules.bitboard import Board
from c4ppo.search.engine import Engine, think_together
from c4ppo.search.evaluator import evaluate_board, new_evaluator
from c4ppo.search.tree import as_stored


def noisy(game, network):
    agent = Agent(game, network)
    for weight in agent.parameters():
        torch.nn.init.normal_(weight, std=0.07)
    return agent


@pytest.mark.parametrize(
    ("game", "network"),
    [
        ("c4", None),
        ("c4", "lines"),
        ("c4-7x8", "lines-large"),
        ("c5-6x9", "lines"),
        ("c3-3x2", "lines"),
    ],
)
def test_compiled_and_plain_forward_passes_equal_the_torch_network(game, network):
    agent = noisy(game, network) if network else Agent.load("pretrained")
    rules, data = agent.game.rules, rollout(make_env(game, 10, seed=0), agent, "random")
    expected = agent.predict(data.obs)
    evaluator = new_evaluator(rules, lines_weights(agent))
    engine, compared = Engine(rules, evaluator, 1), 0
    for row, parts in enumerate(torch.stack(from_observations(rules, data.obs), 1).numpy()):
        board, answers = Board(*parts), []
        if row % 10 == 0:
            logits = np.zeros(rules.columns, np.float32)
            with np.errstate(over="ignore"):
                answers.append((evaluate_board(rules, evaluator, board, logits), logits))
        engine.forget()
        if think_together([engine], [engine.think(board, 1, None)], None)[0].simulations:
            step = 1 if as_stored(rules, board) == board else -1
            answers.append((engine.tree.values[0], engine.tree.logits[0, ::step].copy()))
            compared += 1
        for value, logits in answers:
            policy = masked_log_probs(torch.from_numpy(logits), data.action_masks[row]).exp()
            torch.testing.assert_close(policy, expected.log_probs[row].exp(), atol=1e-4, rtol=0)
            assert value == pytest.approx(expected.values[row].item(), abs=1e-4)
    assert compared > 10 and expected.values.std() > 0.005
