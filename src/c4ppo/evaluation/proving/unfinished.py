"""The file from which a proof goes on after a stop."""

import logging
from pathlib import Path

import numpy as np
import torch

from c4ppo.evaluation.proving.strategy import StoringNetwork
from c4ppo.games.lookahead.graph import Level
from c4ppo.games.lookahead.prover import Prover
from c4ppo.support.errors import InputError
from c4ppo.support.storage import StateDict, load_tree, save_tree

KIND = "unfinished proof"
Work = dict[str, tuple[Prover, StoringNetwork]]
"""By seat."""


def save_work(path: Path, subject: StateDict, work: Work) -> None:
    """`subject` says which weights and which game the work is for."""
    seats = {seat: _to_tree(*parts) for seat, parts in work.items()}
    save_tree(path, KIND, {"subject": subject, "seats": seats})


def restore_work(path: Path, subject: StateDict, work: Work) -> None:
    tree = load_tree(path, KIND)
    if tree["subject"] != subject:
        raise InputError(
            f"{path} holds an unfinished proof of other weights, seats or rules: delete it, or "
            "write this proof to another file"
        )
    logging.getLogger("c4ppo").info(f"Going on from {path}.")
    for seat, (prover, strategy) in work.items():
        stored = tree["seats"][seat]
        for turn, keys, moves, with_stored_move in stored["turns"]:
            prover.levels[turn] = Level(keys.numpy(), moves.numpy())
            prover.stored[turn] = with_stored_move.numpy()
        names = [row.tobytes() for row in stored["observations"].numpy()]
        strategy.table = dict(zip(names, stored["moves"], strict=True))


def _to_tree(prover: Prover, strategy: StoringNetwork) -> StateDict:
    # Any other graph numbers its positions anew each time, so only the stored moves carry over.
    levels = prover.levels if prover.graph.keys_are_observations else {}
    turns = [
        [turn, *map(torch.from_numpy, (*level, prover.stored[turn]))]
        for turn, level in levels.items()
    ]
    observations = np.array([np.frombuffer(name, np.uint8) for name in strategy.table], np.uint8)
    moves = list(strategy.table.values())
    return {"turns": turns, "observations": torch.from_numpy(observations), "moves": moves}
