"""Game records: JSON Lines, one game each. See docs/formats.md."""

import json
import math
from pathlib import Path

from c4ppo.errors import InputError
from c4ppo.evaluation.matches import MatchResult
from c4ppo.evaluation.notation import write_moves
from c4ppo.storage import VERSIONS, write_atomically

_START = b'{"format": "games"'


def check_can_record(path: Path) -> None:
    """Fail before the games are played. Only an earlier record may be replaced."""
    is_new = not path.exists()
    if not is_new and not path.is_file():
        raise InputError(f"{path} is not an ordinary file, so it can't hold the record")
    with path.open("a+b") as file:
        file.seek(0)
        if file.read(len(_START)) not in (b"", _START):
            raise InputError(f"{path} exists and is not a game record: choose another name")
    if is_new:
        path.resolve().unlink()


def write_record(path: Path, result: MatchResult, names: tuple[str, str]) -> None:
    lines = []
    for index, (moves, chances, opening, outcome) in enumerate(zip(*result.games, strict=True)):
        seat_of_a, played = index % 2, moves >= 0
        game = {
            "format": "games",
            "format_version": VERSIONS["games"],
            "game": result.game.name,
            "dominant_sequence": write_moves(result.game.dominant_sequence),
            "pair": index // 2,
            "players": [names[seat_of_a], names[1 - seat_of_a]],
            "seat_of_a": seat_of_a,
            "moves": write_moves(moves.tolist(), result.game.num_actions),
            "opening_length": int(opening),
            "probabilities": [None if math.isnan(p) else p for p in chances[played].tolist()],
            "result": (-1) ** seat_of_a * int(outcome),
        }
        lines.append(json.dumps(game) + "\n")
    write_atomically(path, "".join(lines).encode())
