"""A user's own network, in every command."""

import io
import runpy
from pathlib import Path

import pytest

from c4ppo import Agent, Archive, train
from c4ppo.support.errors import InputError
from tests import own
from tests.helpers import tiny, turn_at, weights

NETWORK = f"{own.__file__}:Net"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(
        tiny(network=NETWORK, opponents=own.leftmost, run_dir=tmp_path_factory.mktemp("own"))
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "eval RUN --games 2",
        "analyze search:10:RUN 4453",
        "match RUN@step-128 sample:RUN --games 2",
        "play RUN --seat second",
        "league RUN --rounds 1 --games 2",
        "tournament RUN pretrained --games 2",
        "exploit RUN --total-timesteps 1 --games 2",
        "export RUN --format kaggle",
        "export RUN --format onnx",
        "train --initial-weights RUN --total-timesteps 1 --num-envs 8",
    ],
)
def test_command_gives_the_flag_to_add_and_then_works(c4ppo, run, command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("q\n"))
    words = command.replace("RUN", str(run)).split()
    assert f"add --network {NETWORK} " in c4ppo(*words).refusal
    assert c4ppo(*words, "--network", NETWORK).status == 0


def test_each_of_several_networks_goes_to_the_weights_that_name_it(c4ppo, run):
    Agent("c4", own.Other).save("other")
    networks = ["--network", f"{own.__file__}:Other", "--network", NETWORK]
    assert c4ppo("match", run, "other", "--games", 2, *networks).status == 0
    wrong = c4ppo("eval", run, *networks[:2])
    assert wrong.status == 2 and "do not fit the network Other" in wrong.err


@pytest.mark.slow
def test_report_needs_the_network_only_for_the_opening_move(c4ppo, run):
    for more in ([], ["--network", NETWORK]):
        assert c4ppo("report", run, "--out", "page.html", *more).status == 0
        assert ("The opening move" in Path("page.html").read_text("utf-8")) == bool(more)


def test_agent_loads_from_an_archive(run):
    archived = Archive.load(run, own.Net)["step-256"]
    assert weights(Agent.load(f"{run}@step-256", own.Net)).equal(weights(archived))
    with pytest.raises(InputError, match="random, which has no weights"):
        Agent.load(f"{run}@random")


def test_kaggle_file_plays_the_networks_move(c4ppo, run):
    c4ppo("export", run, "--format", "kaggle", "--seconds", 0, "--network", NETWORK)
    move = runpy.run_path("submission.py")["agent"](
        {"board": [0] * 42, "mark": 1}, {"rows": 6, "columns": 7, "inarow": 4}
    )
    assert move == Agent.load(run, own.Net).eval().predict(turn_at("").obs).log_probs.argmax()
