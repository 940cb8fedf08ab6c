"""The built-in networks.

A network maps `features(obs)` to logits, (batch, actions), and the mover's value, (batch,).
`features` has no parameters, and is the identity unless the network defines it. In these networks,
layers named `*_head` are the outputs, and layers named `critic*` serve the value alone.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from math import prod
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, TypeAdapter, ValidationError
from torch import Tensor, nn

from c4ppo.agents.built_in import BuiltInNetwork, output_layer
from c4ppo.agents.lines.network import LinesNetwork
from c4ppo.agents.patterns.cells import CellPatterns
from c4ppo.agents.patterns.columns import ColumnPatterns
from c4ppo.agents.tables.choice import LookAhead, tables, usual_look_ahead
from c4ppo.agents.tables.grid import has_whole_numbers
from c4ppo.envs.make import make_env
from c4ppo.games.connect.game import board_size, require_board
from c4ppo.games.game import Game
from c4ppo.games.grid import moves_are_cells
from c4ppo.support.arguments import check_takes, split_arguments, with_arguments
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import is_code, load_code, without_arguments

NetworkName = Literal[
    "tables", "lines", "lines-large", "patterns", "mlp", "mlp-small", "counts", "resnet"
]
WeightsInit = Literal["orthogonal", "xavier"]
_CELLS_FOR_TABLES, _MOST_CELLS, _MOST_COUNTS = range(25, 226), 400, 32
_Size = Annotated[int, Field(strict=True, ge=1, le=4096)]
_WIDTH: TypeAdapter[Any] = TypeAdapter(Annotated[_Size, Field(multiple_of=2)])
_ARGUMENTS: dict[str, TypeAdapter[Any]] = {
    "widths": TypeAdapter(Annotated[tuple[_Size, ...], Field(min_length=1, max_length=64)]),
    "blocks": TypeAdapter(Annotated[int, Field(strict=True, ge=0, le=64)]),
    "layers": TypeAdapter(Annotated[int, Field(strict=True, ge=1, le=8)]),
    "temperature": TypeAdapter(Annotated[float, Field(strict=True, ge=0.01, le=0.2)]),
    "planes_axis": TypeAdapter(Literal[0, 2]),
    "look_ahead": TypeAdapter(Literal[True, False, "wins"]),
    "line": TypeAdapter(Annotated[int, Field(strict=True, ge=1, le=12)]),
    "block": TypeAdapter(Literal[0, 4, 6]),
}
"""What the networks' arguments may be. Any other is a width, which some layers halve."""


class MlpNetwork(BuiltInNetwork):
    """A separate actor and critic on the raw observation, for any game."""

    INPUTS_FOR_A_VALUE = 1

    def __init__(self, game: Game, widths: tuple[int, ...] = (512, 256)) -> None:
        super().__init__()
        layers = list(pairwise([self.INPUTS_FOR_A_VALUE * game.observation_size, *widths]))
        self.actor, self.critic = (
            nn.Sequential(*(part for sizes in layers for part in (nn.Linear(*sizes), nn.ReLU())))
            for _ in range(2)
        )
        self.actor_head = output_layer(nn.Linear(widths[-1], game.num_actions))
        self.critic_head = output_layer(nn.Linear(widths[-1], 1))
        self.seal()

    def forward(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor_head(self.actor(obs)), self.critic_head(self.critic(obs))[:, 0].tanh()


class CountsNetwork(MlpNetwork):
    """An MLP for observations that count things, such as the stones in Mancala's pits.

    A move's result turns on an exact count, which is hard to read from a number. So each value
    comes as a one-hot of 0 to 15, and also scaled.
    """

    LEVELS = 16
    INPUTS_FOR_A_VALUE = LEVELS + 1

    def forward(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        one_hots = obs[:, :, None] == torch.arange(self.LEVELS, device=obs.device)
        return super().forward(torch.cat([one_hots.flatten(1), 2 * obs / self.LEVELS], 1))


class ResNetwork(BuiltInNetwork):
    """Residual convolutions on the board's planes.

    It has no batch normalization, which would make a move's probability depend on its batch.
    """

    def __init__(
        self, game: Game, channels: int = 32, blocks: int = 3, planes_axis: int | None = None
    ) -> None:
        super().__init__()
        axis = game.planes_axis if planes_axis is None else planes_axis
        self.board_shape, sides = game.board_shape, list(game.board_shape)
        planes, (rows, columns) = sides.pop(axis), sides
        self.stem = nn.Conv2d(planes + 2, channels, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.GroupNorm(1, channels),
                nn.Conv2d(channels, channels, 3, padding=1),
                nn.ReLU(),
                nn.Conv2d(channels, channels, 3, padding=1),
            )
            for _ in range(blocks)
        )
        self.pool = nn.Sequential(
            nn.ReLU(), nn.Flatten(), nn.Linear(channels * rows * columns, 128), nn.ReLU()
        )
        self.board_head = output_layer(nn.Linear(128, game.num_actions + 1))
        self.seal(planes_axis=axis)

    def forward(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        planes = obs[:, :-2].unflatten(1, self.board_shape)
        if self.options["planes_axis"]:
            planes = planes.permute(0, 3, 1, 2)
        seat = obs[:, -2:, None, None].expand(-1, -1, *planes.shape[2:])
        hidden = self.stem(torch.cat([planes, seat], 1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        outputs = self.board_head(self.pool(hidden))
        return outputs[:, :-1], outputs[:, -1].tanh()


def _patterns(game: Game, width: int = 128, cell_width: int | None = None) -> BuiltInNetwork:
    if size := board_size(game.openspiel_name):
        return ColumnPatterns(*size, cell_width or 8, width=width)
    return CellPatterns(game, cell_width or 16, width)


NETWORKS: dict[str, Callable[..., BuiltInNetwork]] = {
    "tables": tables,
    "lines": LinesNetwork,
    "lines-large": partial(LinesNetwork, width=192, column_width=48, blocks=2),
    "patterns": _patterns,
    "mlp": MlpNetwork,
    "mlp-small": partial(MlpNetwork, widths=(64, 64)),
    "counts": partial(CountsNetwork, widths=(128, 128)),
    "resnet": ResNetwork,
}


def built_in_network(game: Game, name: str, **options: Any) -> BuiltInNetwork:
    """`name` may have arguments, as `patterns(width=256)` does. `options` are from a file."""
    kind, arguments = split_arguments(choose_network(game, name))
    return NETWORKS[kind](game, **arguments | options)


def network_spelling(typed: str) -> str:
    """One spelling for a built-in network and its arguments, which are checked."""
    name, arguments = split_arguments(typed)
    if (name := name.lower()) not in NETWORKS:
        raise InputError(f"unknown network {name!r}: use {', '.join(NETWORKS)} or FILE.py:NAME")
    check_takes(NETWORKS[name], name, arguments)
    for key, value in arguments.items():
        try:
            arguments[key] = _ARGUMENTS.get(key, _WIDTH).validate_python(value)
        except ValidationError as error:
            cause = error.errors()[0]["msg"].lower()
            raise InputError(f"{key} of {name} can't be {value!r}: {cause}") from None
    return with_arguments(name, arguments)


def initialize(network: nn.Module, scheme: WeightsInit, hidden: set[Tensor]) -> None:
    """Draw new weights in place of torch's own: zero biases, and small weights unless `hidden`."""
    draw = nn.init.orthogonal_ if scheme == "orthogonal" else nn.init.xavier_uniform_
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.weight.requires_grad:
            draw(layer.weight, gain=2**0.5 if layer.weight in hidden else 0.01)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def choose_network(game: Game, name: str | None) -> str:
    """The network that was asked for, if it can read this game. By default, the best that can."""
    spelled = network_spelling(name or _best_for(game))
    name, arguments = split_arguments(spelled)
    if name == "tables" and not game.has_columns:  # written out, so that a resume gets the same
        look_ahead = (
            arguments["look_ahead"] if "look_ahead" in arguments else usual_look_ahead(game)
        )
        spelled = with_arguments(name, arguments | {"look_ahead": look_ahead})
    if name.startswith("lines"):
        require_board(game, f"the {name} network, unlike mlp,")
    if name in ("resnet", "patterns") and len(game.board_shape) != 3:
        raise InputError(f"the {name} network reads planes: use mlp for {game.name}")
    if name == "patterns" and prod(game.grid_shape[1:]) > _MOST_CELLS:
        raise InputError(f"the patterns network reads up to {_MOST_CELLS} cells: use resnet or mlp")
    return spelled


def _best_for(game: Game) -> str:
    if game.extras.sensible_moves or game.board or _places_stones(game):
        return "tables"
    return best_with_policy_head(game)


def _places_stones(game: Game) -> bool:
    """Whether it is like the other games in which `tables` has beaten `patterns` at equal time."""
    is_at_hand = bool(game.factory) or not game.own_rules
    if (
        game.has_columns
        or game.is_pettingzoo
        or not (is_at_hand and game.allows_openings and game.has_grid)
    ):
        return False
    planes, rows, columns = game.grid_shape
    fits = planes <= 9 and rows * columns in _CELLS_FOR_TABLES
    return fits and moves_are_cells(game.num_actions, rows * columns) and has_whole_numbers(game)


def best_with_policy_head(game: Game) -> str:
    """It is `patterns` on boards like those on which that has beaten `mlp` at equal time."""
    if game.has_columns:
        return "lines"
    if game.board:
        return "tables(look_ahead=False)"
    is_at_hand = game.factory or not game.own_rules
    if is_at_hand and game.observation_size <= _MOST_COUNTS and _starts_with_counts(game):
        return "counts"
    if not (game.allows_openings and game.has_planes):
        return "mlp"
    planes, rows, columns = game.grid_shape
    return "patterns" if planes <= 9 and 4 <= rows * columns <= 128 else "mlp"


def _starts_with_counts(game: Game) -> bool:
    obs = make_env(game, 1, seed=0).observe()
    return bool(obs.max() > 1 and obs.min() >= 0) and obs.equal(obs.round())


def looks_ahead(game: Game, network: Any) -> bool:
    """Whether the network of this name scores each move by the position that it leads to."""
    return _look_ahead_of(game, network) is True


def sees_wins(game: Game, network: Any) -> bool:
    """Whether it takes a win at once without having learned to."""
    return bool(_look_ahead_of(game, network))


def _look_ahead_of(game: Game, network: Any) -> LookAhead:
    if is_code(network) or not network.startswith("tables"):
        return False
    return split_arguments(choose_network(game, network))[1].get("look_ahead", True)


def settings_for(network: Any) -> dict[str, Any]:
    """The defaults that suit a network better than a run's own: its class's `settings`."""
    if isinstance(network, str) and network.startswith("patterns") and not is_code(network):
        return {"num_minibatches": 16}
    found = (
        getattr(without_arguments(load_code(network)), "settings", {}) if is_code(network) else {}
    )
    return found if isinstance(found, dict) else {}
