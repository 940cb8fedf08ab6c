"""Show what a player, and the solver if it is installed, make of a position."""

import argparse
from pathlib import Path
from typing import Any

from c4ppo.cli.output import print_json, print_table, progress_bar
from c4ppo.cli.parsing import Parser
from c4ppo.envs.bitboard import COLUMNS, ROWS
from c4ppo.envs.notation import read_moves, write_moves
from c4ppo.envs.position import Position
from c4ppo.errors import InputError
from c4ppo.evaluation.opinions import consult
from c4ppo.evaluation.positions import one_position, read_positions, with_scores
from c4ppo.players.grammar import load_player
from c4ppo.players.solver import FULL_COLUMN, has_solver


def add_arguments(parser: Parser) -> None:
    parser.add_player()
    parser.add_argument(
        "moves", nargs="*", metavar="MOVES", help="such as 4453; default: the empty board"
    )
    parser.add_argument("--positions", type=Path, metavar="FILE", help="one position a line")
    parser.add_argument(
        "--solve", action="store_true", help="ask the solver about a whole file too, which is slow"
    )


def run(args: argparse.Namespace) -> None:
    if args.moves and args.positions:
        raise InputError("give MOVES or --positions, not both")
    player = load_player(args.player)
    positions = (
        read_positions(args.positions) if args.positions else one_position("".join(args.moves))
    )
    with progress_bar(len(positions), "positions") as bar:
        choices, policy, values = consult(player, positions.moves, bar.update)
    if args.solve or (has_solver() and not args.positions):
        with progress_bar(len(positions), "positions", "solving") as bar:
            positions = with_scores(positions, bar.update)

    show = print_json if args.json else _show_line if args.positions else _show_board
    for index, scores in enumerate(positions.scores):
        analysis = {
            "moves": write_moves(positions.moves[index].tolist()),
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


def _show_board(analysis: dict[str, Any]) -> None:
    moves = read_moves(analysis["moves"])
    stones = Position(tuple(moves)).stones
    rows = [
        ["", *("XO."[stones.get((column, row), 2)] for column in range(COLUMNS))]
        for row in reversed(range(ROWS))
    ]
    rows.append(["column", *map(str, range(1, COLUMNS + 1))])
    rows.append(["policy", *(f"{p:4.0%}" for p in analysis["policy"])])
    if "scores" in analysis:
        rows.append(["solver", *map(_verdict, analysis["scores"])])
    print_table(rows)
    value = "" if analysis["value"] is None else f" Its value is {analysis['value']:+.2f}."
    print(f"\n{'XO'[len(moves) % 2]} to move. The player picks column {analysis['best']}.{value}")
