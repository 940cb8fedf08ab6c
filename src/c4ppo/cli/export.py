"""Write an agent as one file for Kaggle's ConnectX, or as an ONNX model."""

import argparse
from pathlib import Path
from typing import Annotated

from pydantic import Field

from c4ppo.cli.output import note, print_written
from c4ppo.cli.parsing import Parser, checked
from c4ppo.errors import InputError
from c4ppo.export import connectx, kaggle, onnx_model
from c4ppo.files import check_can_write, write_atomically
from c4ppo.players.grammar import agent_of, load_player
from c4ppo.players.simple import NetworkPlayer


def add_arguments(parser: Parser) -> None:
    parser.add_player()
    parser.add_argument("--format", type=str.lower, choices=("kaggle", "onnx"), required=True)
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="default: submission.py or agent.onnx"
    )
    parser.add_argument(
        "--seconds",
        type=checked(Annotated[float, Field(ge=0, le=1.5)]),
        default=connectx.SECONDS,
        metavar="S",
        help="of search for each move on Kaggle, up to 1.5; 0 plays the top move; default: 1",
    )


def run(args: argparse.Namespace) -> None:
    player = load_player(args.player)
    if not (agent := agent_of(player)):
        raise InputError(
            f"only a network can be exported, such as a run folder, not {args.player!r}"
        )
    if player != NetworkPlayer(agent):
        note(f"warning: only the network of {args.player} is exported: see --seconds for search")
    if args.format == "kaggle":
        check_can_write(out := args.out or Path("submission.py"), "an exported agent", kaggle.MARK)
        content = kaggle.kaggle_file(agent, args.seconds)
    else:
        check_can_write(out := args.out or Path("agent.onnx"), "an exported model", onnx_model.MARK)
        onnx_model.require_onnx()
        note("Converting the network, which can take a minute...")
        content = onnx_model.onnx_model(agent)
    write_atomically(out, content)
    print_written([out], as_json=args.json)
