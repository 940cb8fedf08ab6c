import pytest
import torch
from torch import nn

from c4ppo import Config, Trainer, train
from c4ppo.support.errors import InputError
from tests.helpers import assert_same_run, tiny, weights

SMALL = {"env_id": "c3-3x3", "network": "mlp-small", "num_envs": 4, "total_timesteps": 96}


def miss(layer, values):
    return (layer(values[:, None]) - 1).square().mean()


class WithLazyLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.LazyLinear(2)

    def forward(self, rows, logits, values):
        return miss(self.layer, values)


class WithLateLayer(nn.Module):
    def forward(self, rows, logits, values):
        if not list(self.children()):
            self.layer = nn.Linear(1, 2)
        return miss(self.layer, values)


class Plain:
    def __init__(self):
        self.layer = nn.Linear(1, 2)

    def __call__(self, rows, logits, values):
        return miss(self.layer, values)


class WithLateFrozenLayer:
    layer = None

    def __call__(self, rows, logits, values):
        self.layer = self.layer or nn.Linear(1, 2).requires_grad_(False)
        return miss(self.layer, values)


class WithOwnOptimizer(Plain):
    def __init__(self):
        super().__init__()
        self.optimizer = torch.optim.SGD(self.layer.parameters(), 0.1)

    def __call__(self, rows, logits, values):
        self.optimizer.zero_grad()
        miss(self.layer, values.detach()).backward()
        self.optimizer.step()
        return miss(self.layer, values)


@pytest.mark.slow
@pytest.mark.parametrize(
    "loss", [WithLazyLayer, WithLateLayer, WithLateFrozenLayer, WithOwnOptimizer]
)
def test_layer_of_a_loss_is_trained_unless_frozen_and_survives_a_resume(loss):
    with Trainer(tiny(**SMALL, extra_loss=loss, run_dir="run")) as trainer:
        layer = trainer.run.state.parts.made["extra_loss"].layer
        before = weights(layer)
        next(trainer)
    assert weights(layer).equal(before) == (loss is WithLateFrozenLayer)
    resumed = train(Config(run_dir="run", resume=True, extra_loss=loss))
    assert_same_run(resumed, train(tiny(**SMALL, extra_loss=loss)))


class WithLayerInAList(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = [nn.Linear(1, 2)]

    def forward(self, rows, logits, values):
        return miss(self.layers[0], values)


def with_a_bare_tensor():
    weight = torch.ones(1, requires_grad=True)
    return lambda rows, logits, values: (weight * values).mean()


@pytest.mark.parametrize("loss", [Plain, WithLayerInAList, with_a_bare_tensor()])
def test_weight_that_no_optimizer_has_is_refused(loss):
    with pytest.raises(InputError, match=r"extra_loss \w+ has a weight .* never be trained"):
        train(tiny(**SMALL, extra_loss=loss))


def test_lazy_layer_that_is_never_called_is_refused():
    loss = WithLazyLayer()
    loss.spare = nn.LazyLinear(1)
    with pytest.raises(InputError, match=r"spare of extra_loss .* a lazy layer"):
        train(tiny(**SMALL, extra_loss=loss))


def test_loss_that_has_become_a_module_is_told_how_to_go_on():
    with Trainer(tiny(**SMALL, extra_loss=Plain, run_dir="run")):
        pass

    class Mended(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(1, 2)

        forward = Plain.__call__

    Mended.__name__ = "Plain"
    with pytest.raises(InputError, match=r"has a state_dict now.*--initial-weights run"):
        train(Config(run_dir="run", resume=True, extra_loss=Mended))
