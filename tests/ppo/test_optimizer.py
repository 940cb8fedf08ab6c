import pytest
import torch
from torch.overrides import TorchFunctionMode

from c4ppo import Agent, make_env, rollout, update_model
from c4ppo.learning.learner import optimizer_for
from c4ppo.ppo.optimizer import orthogonalize


def count_subnormal(tensor):
    return int(((tensor != 0) & (tensor.abs() < torch.finfo(torch.float32).tiny)).sum())


@pytest.mark.parametrize("muon", [True, False])
def test_moments_that_get_no_gradient_never_become_subnormal(muon):
    """Intel's CPUs are many times slower on those. In a long run, dead units' moments get there."""
    env = make_env("c4-4x4", 8, seed=0)
    agent = Agent(env, "mlp-small")
    optimizer, data = optimizer_for(agent, 1e-3, muon=muon), rollout(env, agent, num_steps=2)
    update_model(agent, optimizer, data, num_minibatches=1)
    moments = [m for state in optimizer.state.values() for m in state.values() if m.ndim]
    for moment in moments:
        moment.fill_(1.175e-38 * 1.001)  # the top row is empty, so its weights get no gradient
    update_model(agent, optimizer, data, num_minibatches=4)
    assert sum(map(count_subnormal, moments)) == 0
    assert any(moment.abs().max() > 1e-6 for moment in moments)


def test_a_dying_units_row_gives_muon_no_subnormal_products():
    class Watch(TorchFunctionMode):
        subnormal = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if function.__name__ in ("matmul", "bmm", "baddbmm"):
                self.subnormal += count_subnormal(result)
            return result

    matrix = torch.randn(8, 16)
    matrix[0] *= 1e-20
    with Watch() as watch:
        [result] = orthogonalize([matrix])
    assert watch.subnormal == 0
    assert torch.linalg.svdvals(result)[:7].min() > 0.6
