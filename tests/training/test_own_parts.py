import os
import runpy
import signal
import warnings
from pathlib import Path

import pytest
import torch

from c4ppo import Agent, Archive, Config, Trainer, evaluate, load_metrics, match, train
from c4ppo.learning.learner import optimizer_for
from c4ppo.support.errors import DivergedError, InputError
from c4ppo.support.storage import load_tree, pack_tree
from tests import own
from tests.aec_tic_tac_toe import AecTicTacToe
from tests.helpers import (
    FIXTURES,
    SMALL_BOARD,
    TINY,
    assert_same_run,
    flags,
    small,
    start,
    tiny,
    weights,
)

FILE = own.__file__
PARTS = {"network": own.Net, "extra_loss": own.Loss, "reward_bonus": own.Bonus}
PARTS |= {"opponents": own.leftmost}
REFERENCES = {name: f"{FILE}:{part.__name__}" for name, part in PARTS.items()}


def train_until_killed(folder, settings):
    for metrics in Trainer(small(**settings, run_dir=folder, checkpoint_seconds=0)):
        if metrics["global_step"] == 384:
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


@pytest.mark.parametrize(
    "more", [{"overlap": True}, {"env_id": AecTicTacToe, "num_envs": 8, "num_steps": 16}]
)
@pytest.mark.slow
def test_run_with_own_parts_that_is_killed_ends_with_the_same_bits(more):
    settings = PARTS | more | {"total_timesteps": 768, "archive_size": 2}
    start(train_until_killed, Path("run").resolve(), settings).join()
    assert len(load_metrics("run")) == 2
    assert_same_run(train(small(**settings, run_dir="run", resume=True)), train(small(**settings)))


@pytest.mark.slow
def test_flags_and_a_toml_file_beside_the_code_train_like_the_objects(c4ppo):
    Path("idea").mkdir()
    Path("idea/parts.py").write_text(Path(FILE).read_text())
    lines = [f'{name} = "parts.py:{part.__name__}"' for name, part in PARTS.items()]
    Path("idea/run.toml").write_text("\n".join(lines))
    runs = [
        c4ppo("train", *flags(SMALL_BOARD), *words, "--json").json["run_dir"]
        for words in (
            flags(REFERENCES | {"network": "tests.own:Net"}),
            ["--config", "idea/run.toml"],
        )
    ]
    first, *others = (weights(Agent.load(run, own.Net)) for run in [train(small(**PARTS)), *runs])
    assert all(other.equal(first) for other in others)


@pytest.mark.slow
def test_resume_names_the_flags_that_it_needs_and_then_goes_on(c4ppo):
    c4ppo("train", *flags(SMALL_BOARD | REFERENCES), "--run-dir", "run")
    resume = ["train", "--run-dir", "run", "--resume", "--total-timesteps", 640]
    asked = c4ppo(*resume).refusal.split(": add ")[1].split(" or, ")[0].split()
    assert "can't change" in c4ppo(*resume, *asked, "--network", f"{FILE}:Other").refusal
    assert c4ppo(*resume, *asked, "--json").json["global_step"] == 640


@pytest.mark.parametrize(
    "setting", ["network", "env_id", "extra_loss", "reward_bonus", "opponents", "initial_weights"]
)
def test_stored_names_never_run_code(c4ppo, setting):
    Path("trap.py").write_text("open('sprung', 'w')")
    run = train(small(total_timesteps=1))
    tree, trap = load_tree(run / "checkpoint.safetensors", "checkpoint"), "trap.py:f"
    tree["config"] |= {"network": None, setting: [trap] if setting == "opponents" else trap}
    (run / "checkpoint.safetensors").write_bytes(pack_tree("checkpoint", tree))
    assert c4ppo("train", "--run-dir", run, "--resume").status in (0, 2)
    agent = tree["agent"]
    for change in [
        {"network": trap},
        {"network": "own", "network_source": trap},
        {"game": agent["game"] | {"name": trap}},
    ]:
        Path("weights").write_bytes(pack_tree("weights", agent | change))
        assert c4ppo("exploit", "weights").status == 2
    assert not Path("sprung").exists()


def test_bonus_is_trained_on_but_stays_out_of_the_results():
    with Trainer(
        tiny(network=own.Other, reward_bonus=lambda data: torch.full([len(data)], 5.0))
    ) as trainer:
        metrics, data = list(trainer)[-1], trainer.data
    assert data.rewards.min() >= 4 and metrics["rewards/bonus_mean"] == 5
    assert abs(metrics["rewards/first_player_mean"]) <= 1
    assert not (data.trainable & data.bootstraps_from_reply).any()  # the game is not zero-sum now


@pytest.mark.slow
def test_value_that_cannot_follow_the_shaped_returns_gets_one_warning():
    with pytest.warns(UserWarning, match="tanh stays within 1") as caught:
        train(small(reward_bonus=lambda data: torch.ones(len(data))))
    assert len(caught) == 1
    with warnings.catch_warnings(action="error", category=UserWarning):
        train(small(reward_bonus=lambda data: -0.5 * data.rewards))


def test_loss_that_is_a_module_is_trained():
    before = weights(loss := own.Loss())
    train(small(extra_loss=loss))
    assert (weights(loss) != before).all()


def failing_later(result):
    calls = []

    def sulky(*arguments):
        calls.append(0)
        size = [] if len(arguments) > 1 else [len(arguments[0])]
        return torch.zeros(size) if len(calls) < 3 else result(torch.zeros(size))

    return sulky


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["extra_loss", "reward_bonus"])
@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (own.broken, "failed at own.py, line \\d+: KeyError"),
        (lambda zeros: torch.zeros(2, 2), "must return .* not \\(2, 2\\)"),
        (lambda zeros: None, "must return .* not NoneType"),
        (lambda zeros: zeros / 0, "returned NaN"),
    ],
)
def test_part_that_fails_is_named_and_the_last_checkpoint_is_whole(setting, result, cause):
    place = {"run_dir": "run", "resume": True, "checkpoint_seconds": 0}
    game = {"env_id": "tic_tac_toe", "network": "mlp-small", "league_interval": 4}
    with pytest.raises(InputError, match=f"{setting} sulky {cause}"):
        train(tiny(**place, **game, **{setting: failing_later(result)}))
    assert load_metrics("run")
    mended = game | {setting: failing_later(lambda zeros: zeros)}
    assert_same_run(train(tiny(**place, **mended)), train(tiny(**mended)))


@pytest.mark.parametrize(
    ("flag", "name", "cause"),
    [
        ("--network", "Broken", "the network Broken failed at own.py, line"),
        ("--network", "misere", "must make a torch module"),
        ("--network", "net", "did you mean Net"),
        ("--env-id", "broken", "the game broken failed at own.py, line"),
        ("--opponents", "broken", "the player broken failed at own.py, line"),
    ],
)
def test_command_names_the_broken_part_in_one_line(c4ppo, flag, name, cause):
    assert cause in c4ppo("train", *flags(TINY), flag, f"{FILE}:{name}").refusal


def test_code_that_cannot_be_imported_is_named(c4ppo):
    Path("typo.py").write_text("def f(:")
    assert "no file lost.py" in c4ppo("train", "--extra-loss", "lost.py:f").refusal
    assert "importing typo.py failed" in c4ppo("train", "--extra-loss", "typo.py:f").refusal
    assert "FILE.py:NAME" in c4ppo("train", "--extra-loss", "typo.py").refusal


@pytest.mark.slow
def test_opponent_and_network_that_return_nonsense_are_named():
    def first_column(turn):
        return torch.zeros(len(turn), dtype=torch.long)

    class NotANumber(own.Other):
        def forward(self, obs):
            return [output * torch.nan for output in super().forward(obs)]

    with pytest.raises(InputError, match="first_column chose the illegal action 0"):
        train(tiny(opponents=first_column, n_eval_matches=50))
    with pytest.raises(DivergedError, match="check your network NotANumber"):
        train(tiny(network=NotANumber))


def test_optimizer_finds_the_layers_of_an_own_network_whatever_their_names():
    agent = Agent("c4", own.Net)
    names = {weight: name for name, weight in agent.network.named_parameters()}
    groups = optimizer_for(agent, 0.01, value_lr=0.02).param_groups
    by_muon = {names[w] for group in groups if group["muon"] for w in group["params"]}
    faster = {names[w][0] for group in groups if group["lr"] == 0.02 for w in group["params"]}
    assert (by_muon, faster) == ({"critic_head.weight", "b.weight"}, {"b", "c"})


def test_only_updates_move_a_networks_running_statistics():
    with Trainer(tiny(network=own.Net)) as trainer:
        steps = sum(metrics["losses/steps"] for metrics in trainer)
    agent = trainer.agent.train()
    evaluate(agent), match(agent, "random", 2)
    assert agent.network.norm.num_batches_tracked == steps and agent.network.training


@pytest.mark.slow
def test_own_game_decides_the_league_and_the_commands_take_it(c4ppo):
    matches = {"reference_players": "greedy", "n_eval_matches": 10}
    run = train(tiny(env_id=own.misere, total_timesteps=128, **matches))
    ratings = Archive.load(run).rating.stats
    assert ratings["greedy"] < ratings["random"]
    assert "--env-id tests.own:misere or" in c4ppo("match", run, "greedy").refusal
    game = ["--env-id", f"{FILE}:misere", "--json"]
    assert c4ppo("match", "random", "greedy", "--games", 40, *game).json["score"] > 0.7
    assert c4ppo("league", run, "--rounds", 1, "--games", 2, *game).json["ratings"]
    assert c4ppo("report", run).status == 0


@pytest.mark.slow
def test_agent_and_functions_of_one_name_are_opponents_of_their_own():
    rivals = [
        Agent.load("pretrained"),
        lambda turn: own.leftmost(turn),
        lambda turn: own.leftmost(turn),
    ]
    run = train(Config(**TINY, opponents=rivals))
    assert list(Archive.load(run))[:4] == ["random", "agent", "function", "function-2"]


@pytest.mark.slow
def test_resume_keeps_two_agents_apart_as_opponents():
    settings = {"opponents": [Agent("c4", "mlp"), Agent("c4", "mlp")]}
    for _ in Trainer(tiny(**settings, run_dir="run")):
        break
    assert_same_run(train(Config(run_dir="run", resume=True)), train(tiny(**settings)))


@pytest.mark.slow
def test_built_in_learner_resumes_against_an_own_network_that_is_passed_again(c4ppo):
    rival = Agent("c4", own.Other)
    rival.save("rival")
    whole = train(tiny(opponents=[rival]))
    for _ in Trainer(tiny(opponents=[rival], run_dir="run")):
        break
    for words in (["--run-dir", "run", "--resume"], ["--opponents", "rival"]):
        assert "pass it from Python" in c4ppo("train", *words).refusal
    torch.nn.init.zeros_(rival.network.weight)  # the checkpoint's copy is the one that counts
    assert_same_run(train(Config(run_dir="run", resume=True, opponents=[rival])), whole)


def test_function_that_was_passed_as_an_object_is_asked_for_as_one(c4ppo):
    train(small(opponents=[own.leftmost], run_dir="run", total_timesteps=128))
    assert "again, from Python" in c4ppo("train", "--run-dir", "run", "--resume").refusal


def test_function_that_was_added_to_the_archive_rests_until_it_is_added_again():
    with Trainer(small(run_dir="run", rating_opponents=8)) as trainer:
        trainer.archive.add("left", own.leftmost)
        next(trainer)
    with Trainer(Config(run_dir="run", resume=True)) as trainer:
        assert "left" not in next(trainer)["league/results"]
        trainer.archive.add("left", own.leftmost)
        assert "left" in list(trainer)[-1]["league/results"]


def test_earlier_weights_that_go_into_a_class_of_another_name_get_a_warning():
    released = FIXTURES / "v2"
    renamed = type("Renamed", (runpy.run_path(str(released / "parts.py"))["Net"],), {})
    with pytest.warns(UserWarning, match="saved from Net are loaded into Renamed"):
        Agent.load(released / "own-run", renamed)
