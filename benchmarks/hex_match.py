"""Play a player of examples/hex.py against one of OpenSpiel's Hex on 7 by 7.

Usage: python benchmarks/hex_match.py PLAYER OPENSPIELS_PLAYER

The two games number their moves alike, so each player is shown the position in its own game.
"""

import sys
from pathlib import Path

from c4ppo import load_player, make_env, match

HEX = f"{Path(__file__).parents[1]}/examples/hex.py:Hex"


def main() -> None:
    own, other = map(load_player, sys.argv[1:])

    def in_openspiel(turn):
        env = make_env("hex(board_size=7)", len(turn))
        env.reset(openings=turn.moves)
        return other(env.turn())

    print(match(own, in_openspiel, 200, env_id=HEX, opening_moves=4))


if __name__ == "__main__":
    main()
