"""From every earlier version of a stored format to the present one. See docs/formats.md.

Each function fills in what a file of an earlier version may lack, and changes it in place.
"""

import re
from typing import Any

StateDict = dict[str, Any]

DEFAULTS_OF_0_1 = {"rating_method": "fit", "num_minibatches": 8}
"""Those that have changed since, for any game."""
_SETTINGS_BEFORE_THEY_EXISTED = {"tactics_coef": 0.0, "rating_method": "fit"}
"""What a run did that is older than a setting, where that differs from today's default."""
_RENAMED_COUNTS = {"first_seat_games": "rates/dominant/games", "sequence_wins": "rates/dominant"}


def migrated(kind: str, version: int, tree: StateDict) -> StateDict:
    if kind == "sweep" and version < 2:
        _fill_in(tree["results"], differences=[], moves={})
        _fill_in(tree, began_before_0_3=True)
    if version < 3 and kind in _TO_VERSION_3:
        _TO_VERSION_3[kind](tree)
    if version < 4 and kind == "checkpoint":
        _checkpoint_to_version_4(tree)
    if version < 5 and kind == "checkpoint":
        _checkpoint_to_version_5(tree)
    if version < 3 and kind == "metrics" and "mixture/members" in tree:
        _rename(tree, "eval/mistake_rate", "eval/network_mistake_rate")
    if version < 3 and kind == "sweep":
        _fill_in(tree, began_before_0_4=True)
        results = tree["results"]
        for heading in (*results.get("table", [])[:1], *results.get("differences", [])[:1]):
            heading[:] = ["exploiter_score" if n == "exploitability" else n for n in heading]
    # Version 4 of weights and archives added a game's `is_batched` and an agent's `proof`.
    # Version 5 added `is_openspiel_class` and `byte_planes`. All of them may be absent.
    return tree


def _fill_in(tree: StateDict, **defaults: Any) -> None:
    for key, value in defaults.items():
        tree.setdefault(key, value)


def _rename(tree: StateDict, old: str, new: str) -> None:
    if old in tree:
        tree[new] = tree.pop(old)


def _game(game: StateDict) -> None:
    _fill_in(game, own_rules=game["openspiel_name"] is None, action_parts=[], source=None)
    # Version 1 named the other boards of Connect Four as OpenSpiel does.
    if re.fullmatch(r"connect_four\(((rows|columns|x_in_row)=\d+,?)+\)", game["name"]):
        connect = re.search(r"x_in_row=(\d+)", game["name"])
        _, rows, columns = game["board_shape"]
        game["name"] = f"c{connect[1] if connect else 4}-{rows}x{columns}"


def _weights(agent: StateDict) -> None:
    _game(agent["game"])
    # A resnet took every board's first axis for its planes.
    options = {"planes_axis": 0} if agent["network"] == "resnet" else {}
    _fill_in(agent, network_source=None, options=options, probe=None)


def _player(player: StateDict) -> None:
    _fill_in(player, is_own_code=False)
    if player["agent"]:
        _weights(player["agent"])


def _archive(archive: StateDict) -> None:
    _game(archive["game"])
    for player in archive["players"].values():
        _player(player)
    rating = archive["rating"]
    _fill_in(rating, method="fit", weights=[1.0] * len(rating["payoffs"]))
    # Without OpenSkill's ratings, all the games are still to be rated.
    scale, names = rating["scale"], rating["prior"]["names"]
    guesses = {n: scale["anchor_mu" if n == rating["anchor"] else "mu"] for n in names}
    beliefs = [[name, mu, scale["sigma"], False] for name, mu in guesses.items()]
    _fill_in(rating, openskill={"beliefs": beliefs, "games": 0, "unrated": rating["payoffs"]})
    _fill_in(rating["openskill"], unrated=[])


def _config(config: StateDict) -> None:
    _fill_in(config, **_SETTINGS_BEFORE_THEY_EXISTED)
    for rule in ("matchmaking", "admission"):
        if config.get(rule) == "own function":
            config[rule] = "FILE.py:NAME"


def _metrics(row: StateDict) -> None:
    _fill_in(row, run_id=None)


def _checkpoint(checkpoint: StateDict) -> None:
    _config(checkpoint["config"])
    _weights(checkpoint["agent"])
    _archive(checkpoint["league"]["archive"])
    _fill_in(checkpoint, teacher=None, metrics_have_run_id="replaces" in checkpoint, replaces={})
    for games in checkpoint["games"]:
        _games_of_a_rank(games)


def _games_of_a_rank(games: StateDict) -> None:
    env, ahead = games["env"], games["ahead"]
    _fill_in(games, replay={}, own_parts={})
    games["replay"] = {"memories": games["replay"], "holes": {}}
    games["own_parts"]["kept by extra_loss"] = {}
    _fill_in(
        env, opening_length=(zeros := env["over"].long() * 0), seeds=zeros * 0, totals=zeros.float()
    )
    for _, opponent in games["seating"]["opponents"]:
        if "player" in opponent:
            _player(opponent)
    if ahead:
        dones = ahead["data"]["dones"]
        _fill_in(
            ahead["data"], bootstraps_from_reply=dones & False, totals=ahead["data"]["rewards"] * 1
        )
    for part in filter(None, (env, ahead)):
        part["counts"] = {_RENAMED_COUNTS.get(name, name): n for name, n in part["counts"].items()}


def _checkpoint_to_version_4(checkpoint: StateDict) -> None:
    _fill_in(checkpoint, probes={})
    for games in checkpoint["games"]:
        best = games["replay"]["holes"].get("best")
        for seat in best["seats"].values() if best else ():
            _fill_in(seat, by_position=True, proven=seat["complete"] and not seat["lost_positions"])


def _checkpoint_to_version_5(checkpoint: StateDict) -> None:
    _fill_in(checkpoint["league"], own_weights=None)
    _rename(checkpoint["clock"], "is_proven", "ended_early")
    for probe in filter(None, checkpoint["probes"].get("parts", {}).values()):
        probe["state"] = _state_of_a_part(probe["state"]["kept"], probe["state"]["own"])
    for games in checkpoint["games"]:
        parts = games.pop("own_parts")
        kept = parts.pop("kept by extra_loss")
        own = {key: _state_of_a_part({}, state) for key, state in parts.items()}
        own["extra_loss"] = _state_of_a_part(kept, parts.get("extra_loss"))
        replay = games.pop("replay")
        games["components"] = {
            "replay": replay["memories"],
            "proof": replay["holes"],
            "own parts": own,
        }


def _state_of_a_part(kept: StateDict, own: Any) -> StateDict:
    """Of its attributes, only a loss's networks were saved."""
    attributes = {
        name: ["agent", network["agent"]]
        if network["agent"]
        else ["module", ["dict", [*map(list, network["weights"].items())]], {}]
        for name, network in kept.items()
    }
    return {"attributes": attributes, "own": own}


_TO_VERSION_3 = {
    "weights": _weights,
    "archive": _archive,
    "config": _config,
    "metrics": _metrics,
    "checkpoint": _checkpoint,
}
