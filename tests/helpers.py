"""Scripted players, small networks and tiny runs that several test files use."""

import multiprocessing
import os
import sys
from contextlib import chdir, redirect_stderr
from multiprocessing import forkserver
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn

from c4ppo import Agent, Config, load_metrics, make_env
from c4ppo.apps.cli.main import main
from c4ppo.games.connect.game import CONNECT_FOUR
from c4ppo.games.connect.notation import pad_moves, read_moves
from c4ppo.games.connect.position import Position
from c4ppo.games.connect.rules import STANDARD
from c4ppo.games.scored import ScoredPositions

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
COMMAND = [sys.executable, "-m", "c4ppo"]
BACKENDS = ["torch", "openspiel", "pettingzoo"]
DRAWN_GAME = "547125662261271266215743771576315353334444"
TINY = {
    "num_envs": 16,
    "num_steps": 8,
    "num_minibatches": 2,
    "total_timesteps": 512,
    "league_interval": 2,
    "n_eval_matches": 2,
    "rating_opponents": 2,
    "self_play_share": 0.5,
}
SMALL_BOARD = TINY | {"env_id": "c3-3x4"}
"""Its games are short, so a run takes half the time."""


def flags(settings):
    return [word for name, value in settings.items() for word in (f"--{name}", str(value))]


def warm_context():
    """Its processes are forked from a server that has done the slow part of starting."""
    if os.name == "nt":
        return multiprocessing.get_context("spawn")
    forkserver.set_forkserver_preload(["tests.warm"])
    with chdir(ROOT):  # where the server finds that module
        forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def start(function, *arguments):
    (process := warm_context().Process(target=function, args=arguments)).start()
    return process


def run_command(words, error_file):
    with Path(error_file).open("w") as file, redirect_stderr(file):
        main(words)


def tiny(**settings):
    return Config(**TINY | settings)


def small(**settings):
    return Config(**SMALL_BOARD | settings)


def opinionated(env, network="lines"):
    """An untrained agent with noise on its weights, so that none of them is 0."""
    agent = Agent(env, network)
    for weight in agent.parameters():
        weight.data += 0.03 * torch.randn_like(weight)
    return agent


def turn_at(*positions):
    env = make_env(num_envs=len(positions), seed=0)
    env.reset(
        openings=pad_moves(STANDARD, [read_moves(STANDARD, position) for position in positions])
    )
    return env.turn()


def leftmost(turn):
    return turn.action_mask.long().argmax(1)


def rightmost(turn):
    return 6 - turn.action_mask.flip(1).long().argmax(1)


class Scripted(nn.Module):
    """Plays `moves` by the number of stones on the board, and has one value everywhere."""

    def __init__(self, moves, value=0.0):
        super().__init__()
        self.moves, self.value = torch.tensor([int(m) - 1 for m in moves] + [0]), value

    def forward(self, obs):
        move = self.moves[obs[:, :84].sum(1).long()]
        return 1000.0 * nn.functional.one_hot(move, 7), torch.full((len(obs),), self.value)


def scripted_agent(moves, value=0.0):
    return Agent(make_env(), Scripted(moves, value))


class Linear(nn.Module):
    """Its value is (batch, 1), as users' often are."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(128, 8)

    def forward(self, obs):
        return self.layer(obs).split([7, 1], 1)


def weights(agent):
    return nn.utils.parameters_to_vector(agent.parameters()).detach().clone()


def untimed_metrics(run):
    timed = {"run", "charts/SPS", "charts/seconds", "charts/league_seconds", "checkpoint_seconds"}
    return [{k: v for k, v in row.items() if k not in timed} for row in load_metrics(run)]


def assert_same_run(a, b):
    for one, other in zip(untimed_metrics(a), untimed_metrics(b), strict=True):
        differing = {
            k: (one.get(k), other.get(k)) for k in one | other if one.get(k) != other.get(k)
        }
        assert not differing, differing
    for name in ("agent.safetensors", "archive.safetensors"):
        assert (a / name).read_bytes() == (b / name).read_bytes()
    first, second = (load_file(run / "checkpoint.safetensors") for run in (a, b))
    assert first.keys() == second.keys()
    assert all(torch.equal(first[key], second[key]) for key in first)


def with_stones(least, most=42, count=3000):
    """Shipped positions, with their exact scores."""
    shipped = CONNECT_FOUR.extras.scored_positions()
    stones = (shipped.moves >= 0).sum(1)
    rows = ((stones >= least) & (stones <= most)).nonzero()[:count, 0].tolist()
    assert len(rows) >= 50
    scores = [shipped.scores[row] for row in rows]
    return ScoredPositions(CONNECT_FOUR, shipped.moves[rows], ["all"] * len(rows), scores)


def episode(moves):
    """A game as kaggle-environments saves it."""
    position, steps = Position(STANDARD), [[{"action": 0}, {"action": 0}]]
    for column in read_moves(STANDARD, moves):
        steps.append([{"action": column * (seat == position.seat)} for seat in range(2)])
        position = position.after(column)
        steps[-1][0]["observation"] = {"board": position.marks}
    return {"name": "connectx", "steps": steps}


def as_kaggle(obs):
    board = (obs[:42] + 2 * obs[42:84]).long().view(6, 7).flip(0)
    return {"board": board.flatten().tolist(), "mark": 1 + int(obs[-1])}


WITHOUT_PAUSES = """
const later = setTimeout, waits = [];
window.setTimeout = (action, ms) => ms < 10_000 ? later(action) : void waits.push(action);
window.giveUp = () => waits.splice(0).forEach((action) => action());
"""
"""For a page: its short waits end at once, and its long ones when the test calls `giveUp()`."""
