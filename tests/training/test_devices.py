"""The path that a GPU takes. Every test that does not need one follows it on a CPU."""

import shutil
import sys
from functools import cache, partial
from types import SimpleNamespace

import pytest
import torch
from torch._dynamo.testing import CompileCounter
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from c4ppo import Agent, Config, Lineup, load_metrics, make_env, rollout, train, update_model
from c4ppo.collect.seating import Seating
from c4ppo.envs import make
from c4ppo.games.chance import random_legal_moves
from c4ppo.learning import learner
from c4ppo.learning.learner import optimizer_for
from c4ppo.support import devices
from c4ppo.support.errors import InputError
from c4ppo.training import machine
from c4ppo.training.cards import Card, fitted, this_card
from c4ppo.training.config_file import read_settings
from examples.popout import PopOut
from examples.tic_tac_toe import TicTacToe
from tests.games.small_games import Coins
from tests.helpers import TINY, opinionated, tiny

H100 = Card("H100", (9, 0), 80 * 2**30, True)
READS = {"item", "tolist", "numpy", "cpu", "nonzero", "unique", "masked_select", "multinomial"}
READS |= {"__bool__", "__int__", "__float__", "__index__"}


class Waits(TorchFunctionMode):
    """Counts the calls for which a host must wait until its GPU has caught up."""

    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        by_mask = name.endswith("etitem__") and getattr(args[1], "dtype", None) == torch.bool
        self.count += name in READS or by_mask
        return function(*args, **kwargs or {})


def play_and_learn(steps):
    env = make_env(num_envs=16, opening_moves=6, seed=0)
    agent = Agent(env)
    lineup = Lineup([None, agent.frozen(), Agent(env).frozen()])
    with Waits() as waits:
        data = rollout(env, agent, lineup, num_steps=steps)
        update_model(
            agent, optimizer_for(agent, 0.01), data, num_minibatches=steps, train_share=0.7
        )
    return data, waits.count


def test_inner_loops_never_wait_for_the_device_and_play_the_same_games(monkeypatch):
    local, local_waits = play_and_learn(6)
    monkeypatch.setattr(devices, "on_accelerator", lambda tensor: True)
    torch.manual_seed(0)
    remote, remote_waits = play_and_learn(6)
    assert torch.equal(remote.actions, local.actions)
    assert remote_waits == play_and_learn(3)[1] < local_waits


@pytest.mark.slow
@pytest.mark.parametrize("game", ["c4", "c4-dominant", TicTacToe, PopOut, Coins])
def test_rollout_and_gradient_stay_on_the_device(monkeypatch, game):
    """Tensors on torch's meta device have no values to read, and do not mix with a CPU's."""
    monkeypatch.setattr(make, "seeded", lambda *_: None)
    monkeypatch.setattr(Seating, "ids_of", lambda self, players: self.opponent_id[:1])
    env = make_env(game, 4, opening_moves=2, device="meta")
    agent = Agent(env)
    data = rollout(env, agent, num_steps=2)
    prediction = agent(data.features, data.action_masks)
    (prediction.values.sum() + prediction.log_probs.sum()).backward()
    # PopOut's moves are no cells, so its network leaves the head for those unused.
    used = [w for name, w in agent.named_parameters() if game != PopOut or "cell_head" not in name]
    tensors = [*data.to_dict().values(), *(weight.grad for weight in used)]
    assert {tensor.device.type for tensor in tensors} == {"meta"}


class Launches(TorchDispatchMode):
    """Counts the operations that the host starts itself, apart from views."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += not function.is_view
        return function(*args, **kwargs or {})


@pytest.fixture
def graphs(monkeypatch):
    """Each region must be one graph. It is run as it was traced, and counts as one launch."""
    traced = []

    def backend(graph, inputs):
        traced.append(graph)
        return graph.forward

    def as_one_launch(function):
        whole = torch.compile(function, backend=backend, fullgraph=True)

        def call(*arguments):
            with _disable_current_modes():
                result = whole(*arguments)
            torch.zeros(())
            return result

        return call

    torch.compiler.reset()
    monkeypatch.setattr(machine, "_check_cpp_compiler", lambda: None)
    monkeypatch.setattr(learner, "_compiled", cache(as_one_launch))
    return traced


@pytest.mark.slow
@pytest.mark.parametrize("network", ["lines", "tables"])
def test_a_step_and_a_minibatch_are_a_few_graphs_that_do_what_the_plain_code_does(graphs, network):
    settings = {"self_play_share": 1, "final_ent_coef": 0, "train_share": 1, "overlap": False}
    settings["network"] = network
    compiled, plain = (load_metrics(train(tiny(**settings, compile=c))) for c in (True, False))
    assert [row["losses/loss"] for row in compiled[:2]] == pytest.approx(
        [row["losses/loss"] for row in plain[:2]], rel=1e-3
    )
    # Restarts, the step, the bootstrap's network, the loss, the clipping and Muon. On a CPU the
    # features come straight from the bitboards.
    assert len(graphs) == 6


@pytest.mark.slow
def test_the_host_starts_few_operations_for_a_step_and_for_a_minibatch(graphs, monkeypatch):
    monkeypatch.setattr(devices, "on_accelerator", lambda tensor: True)
    env = make_env(num_envs=16, seed=0)
    agent = learner.Learner(Agent(env).eval(), compiled=True)

    def launches(work, *arguments, **settings):
        with Launches() as counted:
            work(*arguments, **settings)
        return counted.count

    data = rollout(env, agent, num_steps=2)
    steps = [launches(rollout, env, agent, num_steps=count) for count in (2, 3)]
    assert steps[1] - steps[0] <= 20
    # A backward pass is compiled with its forward pass, though not by this backend.
    real = torch.Tensor.backward

    def backward(loss):
        with _disable_current_modes():
            real(loss)

    monkeypatch.setattr(torch.Tensor, "backward", backward)
    update_model(agent, optimizer := optimizer_for(agent, 0.01), data, num_minibatches=2)
    learn = partial(launches, update_model, agent, optimizer, data, num_minibatches=2)
    assert (learn(update_epochs=2) - learn(update_epochs=1)) / 2 <= 25


@pytest.mark.slow
@pytest.mark.parametrize("game", [TicTacToe, pytest.param(PopOut, marks=pytest.mark.slow), Coins])
def test_a_step_of_a_users_game_is_one_graph_that_plays_the_same_games(game):
    torch.compiler.reset()
    counter = CompileCounter()
    compiled, plain = (make_env(game, 8, seed=0) for _ in range(2))

    def step(env, actions):
        return *env.step(actions), env.observe(), env.legal()

    in_one_graph = torch.compile(step, backend=counter, fullgraph=True)
    compiled.legal()
    while not plain.over.all():
        actions = random_legal_moves(plain.legal(), plain.generator)
        assert all(map(torch.equal, in_one_graph(compiled, actions), step(plain, actions)))
    assert compiled.is_traceable and counter.frame_count <= 2  # the first state's strides differ


def test_games_go_on_with_a_generator_from_another_kind_of_device():
    env, moved = (
        make_env(num_envs=4, opening_moves=9, seed=1),
        make_env(num_envs=4, opening_moves=9),
    )
    moved.load_state_dict(env.state_dict() | {"generator": torch.ones(16, dtype=torch.uint8)})
    assert torch.equal(moved.observe(), env.observe())
    assert len(rollout(moved, Agent(moved), num_steps=2)) == 8


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_gpu_config_trains_and_its_checkpoint_moves_to_a_cpu_and_back():
    run = train(Config(**read_settings("gpu") | TINY | {"max_seconds": None}))
    for cuda, moves in [(False, 640), (True, 768)]:
        train(Config(run_dir=run, resume=True, cuda=cuda, compile=cuda, total_timesteps=moves))
    assert [row["losses/steps"] for row in load_metrics(run)] == [2] * 6


@pytest.fixture
def two_gpus(monkeypatch):
    chosen = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    monkeypatch.setattr(machine, "this_card", lambda: H100._replace(has_triton=False))
    return chosen


def test_each_process_takes_the_gpu_of_its_local_rank(two_gpus, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    with machine.in_force(tiny(cuda=True)):
        assert two_gpus == [1]


@pytest.mark.parametrize(
    ("processes", "settings", "cause"),
    [
        (3, {"cuda": True}, "3 processes but 2 GPUs"),
        (1, {"cuda": True, "compile": True}, "needs Triton"),
        (1, {"compile": True}, r"needs a C\+\+ compiler"),
    ],
)
def test_what_the_machine_lacks_is_named(two_gpus, monkeypatch, processes, settings, cause):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(processes))
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=cause), machine.in_force(tiny(**settings)):
        pass


@pytest.mark.parametrize(
    ("capability", "built_for", "advice"),
    [
        ((8, 9), ["sm_75", "sm_86", "sm_90"], None),
        ((12, 0), ["sm_86", "sm_90", "compute_90"], None),
        ((10, 3), ["sm_100f"], None),
        ((6, 0), ["sm_75", "sm_90", "compute_90"], "an earlier"),
        ((12, 0), ["sm_75", "sm_86", "sm_90"], "a later"),
        ((12, 0), ["sm_90a", "compute_90a"], "a later"),
        ((10, 3), ["sm_90", "sm_100a"], "a later"),
    ],
)
def test_a_gpu_for_which_torch_has_no_code_is_refused(monkeypatch, capability, built_for, advice):
    card = SimpleNamespace(name="card", major=capability[0], minor=capability[1], total_memory=1)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built_for)
    if advice:
        with pytest.raises(InputError, match=f"no code for the card: install one for {advice}"):
            this_card()
    else:
        assert this_card().capability == capability


def test_a_compiler_that_inductor_does_not_call_is_not_accepted(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setattr(machine, "which", lambda name: name == "clang++")
    with pytest.raises(InputError, match=r"install g\+\+"):
        machine._check_cpp_compiler()


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        (H100, (True, "bfloat16", 65_536)),
        (Card("T4", (7, 5), 15 * 2**30, True), (True, "float32", 65_536)),
        (Card("P100", (6, 0), 16 * 2**30, True), (False, "float32", 65_536)),
        (Card("GTX 1050", (6, 1), 4 * 2**30, True), (False, "float32", 16_384)),
    ],
)
def test_the_gpu_config_takes_what_a_card_can_do(card, expected):
    asked = Config(**read_settings("gpu")).resolved()
    config, notes = fitted(asked, card, is_new=True)
    as_given = Config(**dict(asked) | {"fit_to_gpu": False})
    if expected[:2] != (asked.compile, asked.precision):
        with pytest.raises(InputError, match="add --fit-to-gpu"):
            fitted(as_given, card, is_new=True)
    else:
        assert fitted(as_given, card, is_new=True) == (as_given, [])
    assert (config.compile, config.precision, config.num_envs) == expected
    assert len(notes) == sum(config.model_dump()[n] != v for n, v in asked.model_dump().items())
    assert fitted(asked, card, is_new=False)[0].num_envs == asked.num_envs


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("g++"), reason="Inductor needs a C++ compiler")
def test_inductors_own_code_for_the_network_gives_the_same_answers():
    agent = opinionated("c4")
    features = agent.compute_features(make_env(num_envs=64, seed=0, opening_moves=30).observe())
    with torch.no_grad():
        compiled = torch.compile(agent.network.in_torch, backend="inductor")(features)
        torch.testing.assert_close(compiled, agent.network(features), atol=1e-4, rtol=0)


def test_inductor_knows_the_options_that_the_features_give_it():
    features = Agent("c4", "lines").features
    assert features.compile_options.keys() <= set(torch._inductor.list_options())
