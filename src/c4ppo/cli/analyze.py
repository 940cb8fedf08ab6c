"""Show what a player, and the solver if it is installed, make of a position."""

import argparse
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from c4ppo.cli.output import print_json, print_table, progress_bar
from c4ppo.cli.parsing import Parser
from c4ppo.errors import InputError
from c4ppo.evaluation.opinions import consult, rules_for
from c4ppo.evaluation.positions import one_position, read_positions, with_scores
from c4ppo.players.grammar import load_player
from c4ppo.players.solver import TooEarlyError, has_solver
from c4ppo.rules.notation import read_moves, write_moves
from c4ppo.rules.position import Position
from c4ppo.rules.rules import Rules
from c4ppo.rules.solver import FULL_COLUMN

_NODES_UNASKED = 20_000_000  # about 2 seconds


def add_arguments(parser: Parser) -> None:
    parser.add_player()
    parser.add_game()
    parser.add_argument(
        "moves", nargs="*", metavar="MOVES", help="such as 4453; default: the empty board"
    )
    parser.add_argument("--positions", type=Path, metavar="FILE", help="one position a line")
    parser.add_argument(
        "--solve", action="store_true", help="ask the solver even where it is slow, as for a file"
    )


def run(args: argparse.Namespace) -> None:
    if args.moves and args.positions:
        raise InputError("give MOVES or --positions, not both")
    player = load_player(args.player)
    rules = rules_for(player, args.env_id, "analyze")
    if args.positions:
        positions = read_positions(args.positions, rules)
    else:
        positions = one_position(rules, " ".join(args.moves))
    with progress_bar(len(positions), "positions") as bar:
        choices, policy, values = consult(player, rules, positions.moves, bar.update)
    if args.solve:
        with progress_bar(len(positions), "positions", "solving") as bar:
            positions = with_scores(positions, bar.update)
    elif has_solver(rules) and not args.positions:
        with suppress(TooEarlyError):
            positions = with_scores(positions, nodes=_NODES_UNASKED)

    show = (
        print_json if args.json else _show_line if args.positions else partial(_show_board, rules)
    )
    for index, scores in enumerate(positions.scores):
        analysis = {
            "moves": write_moves(positions.moves[index].tolist(), rules.columns),
            "best": int(choices[index].argmax()) + 1,
            "policy": policy[index].tolist(),
            "value": None if values is None else values[index].item(),
        }
        if scores:
            analysis["scores"] = [None if score == FULL_COLUMN else score for score in scores]
        show(analysis)


def _verdict(score: int | None) -> str:
    return "full" if score is None else "win" if score > 0 else "loss" if score else "draw"


def _show_line(analysis: dict[str, Any]) -> None:
    parts = [f"best {analysis['best']}", "policy", *(f"{p:4.0%}" for p in analysis["policy"])]
    if analysis["value"] is not None:
        parts.append(f" value {analysis['value']:+.2f}")
    if "scores" in analysis:
        parts += [" solver", "".join(_verdict(score)[0].upper() for score in analysis["scores"])]
    print(*parts, "", analysis["moves"])


def _show_board(rules: Rules, analysis: dict[str, Any]) -> None:
    moves = read_moves(rules, analysis["moves"])
    stones = Position(rules, tuple(moves)).stones
    rows = [
        ["", *("XO."[stones.get((column, row), 2)] for column in range(rules.columns))]
        for row in reversed(range(rules.rows))
    ]
    rows.append(["column", *map(str, range(1, rules.columns + 1))])
    rows.append(["policy", *(f"{p:4.0%}" for p in analysis["policy"])])
    if "scores" in analysis:
        rows.append(["solver", *map(_verdict, analysis["scores"])])
    print_table(rows)
    value = "" if analysis["value"] is None else f" Its value is {analysis['value']:+.2f}."
    print(f"\n{'XO'[len(moves) % 2]} to move. The player picks column {analysis['best']}.{value}")
