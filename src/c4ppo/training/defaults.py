"""The settings that follow from a run's game, where the user has not given them.

`Config`'s own defaults are tuned for Connect Four.
"""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from c4ppo.agents.networks import looks_ahead, settings_for
from c4ppo.envs.samples import size_of
from c4ppo.envs.views import views_of
from c4ppo.support.own_code import is_code
from c4ppo.training.pace import costs_of, moves_of

if TYPE_CHECKING:
    from c4ppo.training.config import Config

_PACKAGE = Path(__file__).parents[1]
_SMALL_OBSERVATION = 64
"""Up to so many values, the poker recipe's small network is enough."""
_FEWEST_BOARDS_IN_PSRO, _FEWEST_ROUNDS, _SMALL_OBSERVATION_IN_PSRO = 128, 16, 256
_FEWEST_PAYOFF_GAMES, _PAYOFF_GAMES_SHARE = 20, 0.25
"""As a share of a round's games. The payoffs take several times `payoff_games` in each round."""
_LOOKING_AHEAD = {
    "learning_rate": 5e-3,
    "gae_lambda": 0.5,
    "ent_coef": 0.1,
    "opening_candidates": 4,
    "league_interval": 128,
    "train_share": 0.1,
    "self_play_share": 1.0,
}
_TABLES_WITH_POLICY = {"self_play_share": 1.0}
_MOVES_OF_A_RUN, _MOVES_A_SECOND_LOOKING_AHEAD = 36_000_000, 300_000
_SECONDS_OF_A_RUN = 200
"""Of one core, by the rough costs."""
_BOARDS_BY_MOVES = [(150_000_000, 4096), (12_000_000, 2048), (2_000_000, 1024), (0, 512)]
"""Fewer boards learn more from each move, and more boards make more moves a second."""
_MOVES_TO_LEARN_THE_OPENING = 30_000_000
"""A shorter run makes a tenth more mistakes if it spends games on the empty board."""
_NEEDS_OPPONENTS = {
    *("opponents", "opponents_share", "matchmaking", "active_opponents", "admission"),
    *("central_critic", "novelty_coef"),
}


def shipped_configs() -> dict[str, Path]:
    """A wheel has them inside the package, and a checkout has them at its top."""
    packaged = _PACKAGE / "configs"
    folder = packaged if packaged.is_dir() else _PACKAGE.parents[1] / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def network_of_recipe(config: "Config") -> str | None:
    """The small network of `--config poker` and of PSRO, in a game that it is enough for."""
    game = config.game
    if config.psro:
        is_small = game.observation_size <= _SMALL_OBSERVATION_IN_PSRO and not game.allows_openings
    else:
        is_small = game.observation_size <= _SMALL_OBSERVATION and _is_like_poker(config)
    return "mlp-small" if is_small else None


def chosen_for_game(config: "Config", network: Any) -> dict[str, Any]:
    """The recipe that suits the game."""
    given = {name: getattr(config, name) for name in config.model_fields_set}
    if config.psro:
        return _psro_recipe_for(config, network, given)
    return _poker_recipe_for(given) if _is_like_poker(config) else {}


def chosen_for_network(config: "Config", network: Any) -> dict[str, Any]:
    """The settings that suit the network, among those that were not given."""
    if config.psro or is_code(network) or not network.startswith("tables"):
        return settings_for(network)
    given = {name: value for name, value in config if name in config.model_fields_set}
    given = {name: value for name, value in given.items() if value is not None}
    has_policy = not looks_ahead(config.game, network)
    chosen = dict(_TABLES_WITH_POLICY if has_policy else _LOOKING_AHEAD)
    if any(given.get(name) for name in _NEEDS_OPPONENTS):
        del chosen["self_play_share"]
    if has_policy:
        return {} if config.game.has_hidden_information else chosen
    if not config.game.has_columns:
        del chosen["opening_candidates"]  # they cost more moves than they gain
        chosen["gae_lambda"] = 0.75
        chosen |= {
            "total_timesteps": int(_SECONDS_OF_A_RUN / costs_of(config, network).of_training)
        }
        return {name: value for name, value in chosen.items() if name not in given}
    cells = config.game.max_moves
    chosen["total_timesteps"] = min(_MOVES_OF_A_RUN, _MOVES_OF_A_RUN * cells**2 // 42**2)
    moves = given.get("total_timesteps", chosen["total_timesteps"])
    if config.max_seconds:
        moves = config.max_seconds * _MOVES_A_SECOND_LOOKING_AHEAD
    boards = next(boards for least, boards in _BOARDS_BY_MOVES if moves >= least)
    chosen |= {"num_envs": boards, "num_minibatches": 4, "league_interval": 256}
    if config.game.extras.undecided_openings:
        chosen |= {"undecided_openings": True, "opening_moves": cells * 2 // 3}
        if moves >= _MOVES_TO_LEARN_THE_OPENING:
            chosen["empty_board_share"] = 0.25
    return {name: value for name, value in chosen.items() if name not in given}


def _is_like_poker(config: "Config") -> bool:
    """With hidden information, plain self-play cycles."""
    return config.game.has_hidden_information and config.self_play_share > 0


def _poker_recipe_for(given: Mapping[str, Any]) -> dict[str, Any]:
    left_out = {"max_seconds", "network"}
    if "ent_coef" in given:
        left_out.add("final_ent_coef")
    if any(given.get(name) for name in _NEEDS_OPPONENTS):
        left_out.add("self_play_share")
    return {name: value for name, value in _shipped("poker").items() if name not in left_out}


def _psro_recipe_for(config: "Config", network: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """That of `--config psro`, with few enough boards for the run to have many rounds."""
    game, recipe = config.game, _shipped("psro")
    del recipe["total_timesteps"]
    updates = given.get("league_interval", recipe["league_interval"])
    boards, steps = config.num_envs, min(config.num_steps, game.max_moves)
    largest_round = moves_of(config, costs_of(config, network)) / _FEWEST_ROUNDS
    while boards > _FEWEST_BOARDS_IN_PSRO and updates * boards * steps > largest_round:
        boards //= 2
    if "payoff_games" not in given:
        moves = updates * given.get("num_envs", boards) * steps
        recipe |= _fewer_payoff_games(config, moves)
    return recipe | {"num_envs": boards}


def _fewer_payoff_games(config: "Config", moves_in_a_round: int) -> dict[str, int]:
    """Where games are slow, the payoffs should not take much longer than the rounds' training."""
    if views_of(config.game):  # it runs on tables
        return {}
    games = int(moves_in_a_round / size_of(config.game).length * _PAYOFF_GAMES_SHARE)
    return {"payoff_games": max(games, _FEWEST_PAYOFF_GAMES)} if games < config.payoff_games else {}


def _shipped(name: str) -> dict[str, Any]:
    return tomllib.loads(shipped_configs()[name].read_text())
