"""A game, back from a file."""

from c4ppo.games.connect.game import ConnectGame, board_size
from c4ppo.games.connect.rules import Rules
from c4ppo.games.game import Game
from c4ppo.support.storage import StateDict


def stored_game(tree: StateDict) -> Game:
    fields: StateDict = {name: tuple(v) if isinstance(v, list) else v for name, v in tree.items()}
    fields["has_hidden_information"] = fields.pop("hides", False)
    size = board_size(tree["openspiel_name"])
    if size and Rules.fits(*size):
        return ConnectGame(**fields)
    return Game(**{name: fields[name] for name in Game.__dataclass_fields__ if name in fields})
