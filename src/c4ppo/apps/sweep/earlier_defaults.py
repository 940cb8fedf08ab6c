"""The defaults of earlier releases. A sweep keeps those that it began with, so its runs compare."""

from collections.abc import Callable
from typing import Any

from c4ppo.agents.networks import best_with_policy_head, settings_for
from c4ppo.envs.simulators import choose_backend
from c4ppo.support.migrations import DEFAULTS_OF_0_1
from c4ppo.training.config import Config
from c4ppo.training.defaults import chosen_for_game, network_of_recipe

Settings = dict[str, Any]
_MOVES_A_SECOND_IN_0_3 = {"torch": 30_000, "openspiel": 15_000, "pettingzoo": 7_000}


def _as_in_0_1(settings: Settings) -> Settings:
    config = Config(**settings)
    had_mlp = not (config.game.has_columns or config.initial_weights)
    return DEFAULTS_OF_0_1 | ({"network": "mlp"} if had_mlp else {}) | settings


def _as_in_0_2(settings: Settings) -> Settings:
    """Its defaults did not follow the game."""
    config = Config(**settings)
    game, names = config.game, [*chosen_for_game(config, "mlp"), "num_envs", "league_interval"]
    earlier = {name: Config.model_fields[name].default for name in names}
    if game.own_rules and game.has_columns:
        earlier["opening_moves"] = min(20, game.max_moves // 2 - 1) * game.allows_openings
    elif not config.initial_weights:
        earlier["network"] = "mlp" if game.own_rules else best_with_policy_head(game)
    return earlier | settings


def _as_in_0_3(settings: Settings) -> Settings:
    """It had no `tables`, and only the number of boards followed a run's length."""
    config = Config(**settings)
    game = config.game
    if config.objective:
        return settings
    network = config.network or network_of_recipe(config) or best_with_policy_head(game)
    earlier: Settings = {} if config.initial_weights else {"network": network}
    if game.has_columns or config.psro:
        return earlier | settings
    speed = _MOVES_A_SECOND_IN_0_3[choose_backend(game, config.backend)]
    moves, boards = (config.max_seconds or 0) * speed or config.total_timesteps, config.num_envs
    while "num_envs" not in settings and boards > 256 and moves < 300 * boards * config.num_steps:
        boards //= 2
    interval = config.league_interval * (1 if boards == config.num_envs else 4)
    paced = {n: getattr(config, n) for n in ("num_minibatches", "optimizer", "n_eval_matches")}
    paced |= {"num_envs": boards, "league_interval": interval}
    return earlier | paced | chosen_for_game(config, network) | settings_for(network) | settings


ERAS: dict[str, Callable[[Settings], Settings]] = {
    "began_in_0_1": _as_in_0_1,
    "began_before_0_3": _as_in_0_2,
    "began_before_0_4": _as_in_0_3,
}
"""By their keys in `sweep.json`. Each fills in only what those before it have left open."""
