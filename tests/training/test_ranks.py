"""Two CPU ranks: started as torchrun would start them, and by torchrun itself on two nodes."""

import os
import socket
import time
from pathlib import Path

import psutil
import pytest
import torch
from torch.distributed import run as torchrun

from c4ppo import Agent, load_metrics
from c4ppo.training.loop import training_loop
from c4ppo.training.open_run import open_run
from tests import own
from tests.helpers import (
    SMALL_BOARD,
    assert_same_run,
    flags,
    run_command,
    small,
    start,
    weights,
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def as_rank(rank, port):
    """Train a whole run, another that is resumed after every update, and one by the command.

    The first two are also trained with PSRO.
    """
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "TORCHELASTIC_RUN_ID": "test"}
    os.environ |= group | {"RANK": str(rank), "WORLD_SIZE": "2"}
    settings = {"total_timesteps": 768, "checkpoint_seconds": 0}
    settings |= {"target_kl": 0.01, "kle_rollback": True}
    seen = []

    def config(**place):
        torch.manual_seed(rank)  # the loss's own weights must come from rank 0
        return small(**settings, **place, extra_loss=own.Loss(), reward_bonus=own.Bonus())

    with open_run(config(run_dir="whole")) as run:
        for _ in training_loop(run):
            state = run.state
            trained = torch.cat([weights(state.agent), weights(state.parts.made["extra_loss"])])
            seen.append((trained, state.env.moves, state.league.archive.snapshots))
    torch.save(seen, str(rank))
    for _ in seen:
        with open_run(config(run_dir="resumed", resume=True)) as run:
            next(training_loop(run))
    psro = {"psro": True, "env_id": "kuhn_poker", "payoff_games": 8, "total_timesteps": 360}
    psro |= {"checkpoint_seconds": 0}
    with open_run(small(**psro, run_dir="psro")) as run:
        of_psro = [weights(run.state.agent) for _ in training_loop(run)]
    torch.save(torch.stack(of_psro), f"psro-{rank}")
    for _ in of_psro:
        with open_run(small(**psro, run_dir="psro-resumed", resume=True)) as run:
            next(training_loop(run))
    run_command(["train", *flags(SMALL_BOARD)], f"stderr-{rank}")


@pytest.mark.slow
def test_ranks_play_their_own_games_keep_equal_weights_and_resume_exactly(c4ppo):
    port = free_port()
    for process in [start(as_rank, rank, port) for rank in (0, 1)]:
        process.join(300)
        assert process.exitcode == 0
    assert "Training in" in Path("stderr-0").read_text() and not Path("stderr-1").read_text()
    for first, second in zip(torch.load("0"), torch.load("1"), strict=True):
        assert torch.equal(first[0], second[0]) and first[2] == second[2]
        assert not torch.equal(first[1], second[1])
    assert torch.equal(weights(Agent.load("whole")), second[0][:-2])  # the loss has the last two
    assert [row["global_step"] for row in load_metrics("whole")] == [256, 512, 768]
    assert_same_run(Path("whole"), Path("resumed"))
    assert torch.equal(torch.load("psro-0"), torch.load("psro-1"))
    assert_same_run(Path("psro"), Path("psro-resumed"))

    (run,) = Path("runs").iterdir()
    more = c4ppo("train", "--run-dir", run, "--resume", "--total-timesteps", 640, "--json")
    assert more.json["global_step"] == 640 and "had 2 processes" in more.err


def as_node(folder, arguments):
    os.chdir(folder)
    with Path(f"{folder}.log").open("w") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
    torchrun.main(arguments)


def start_nodes(folders, moves):
    """A node in each folder, in the order of their ranks. Each logs beside its folder."""
    launcher = f"--nnodes 2 --master-addr 127.0.0.1 --master-port {free_port()}".split()
    settings = SMALL_BOARD | {"total_timesteps": moves, "checkpoint_seconds": 0, "run_dir": "run"}
    command = ["-m", "training", *flags(settings), "--resume"]
    return [
        start(as_node, folder.resolve(), [*launcher, f"--node-rank={rank}", *command])
        for rank, folder in enumerate(folders)
    ]


@pytest.mark.slow
def test_two_nodes_go_on_after_a_kill_even_if_they_come_back_in_the_other_order():
    folders, moves = [Path("here"), Path("there")], 256 * 16
    for folder in folders:
        folder.mkdir()
    nodes, log = start_nodes(folders, moves), Path("here/run/metrics.jsonl")
    while not log.exists() or log.read_text().count("\n") < 3:
        assert nodes[0].is_alive(), Path("here.log").read_text()
        time.sleep(0.01)
    psutil.Process(nodes[1].pid).children()[0].kill()
    for node in nodes:
        node.join(300)
    before = load_metrics("here/run")
    assert all(node.exitcode for node in nodes) and len(before) < 16

    for node in start_nodes(folders[::-1], moves):
        node.join(300)
    said = Path("here.log").read_text()
    assert "Resuming at" in said and "Trained on 4,096 moves" in said, said
    after = load_metrics("here/run")
    assert [row["global_step"] for row in after] == list(range(256, moves + 1, 256))
    assert after[:2] == before[:2] and not list(Path("there").iterdir())
