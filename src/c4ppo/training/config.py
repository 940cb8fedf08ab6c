"""`Config`: every setting of a run, and the checks between them."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator, model_validator

from c4ppo.agents.agent import Agent
from c4ppo.agents.networks import (
    NetworkName,
    WeightsInit,
    best_with_policy_head,
    choose_network,
    looks_ahead,
    network_spelling,
    sees_wins,
)
from c4ppo.agents.players.grammar import label_of, load_network, names_code
from c4ppo.envs.illegal_moves import IllegalMoves
from c4ppo.envs.make import as_env_id, find_game, game_of, written_sequence
from c4ppo.envs.samples import size_of
from c4ppo.envs.simulators import Backend, choose_backend
from c4ppo.games.game import Game
from c4ppo.league.settings import PLAYER_SETTINGS, LeagueSettings, PlayerName
from c4ppo.learning.objectives.tactics import require_tactics
from c4ppo.learning.objectives.values import NEEDS_LOOKAHEAD
from c4ppo.learning.settings import LossSettings
from c4ppo.ppo.objective import Objective
from c4ppo.ppo.settings import WITH_PPO, TrainShare
from c4ppo.support.errors import InputError
from c4ppo.support.files import user_path
from c4ppo.support.own_code import Code, is_code, reference_to
from c4ppo.support.settings import (
    ADJUSTABLE,
    AUTOMATIC,
    OWN_CODE,
    PLACE,
    Count,
    Maybe,
    NonNegative,
    Positive,
    Settings,
    Several,
    Share,
    UsedIf,
    Whole,
    none_by_name,
)
from c4ppo.support.shell import pasteable
from c4ppo.training.components.proof.settings import ProofSettings
from c4ppo.training.components.replay.settings import ReplaySettings
from c4ppo.training.defaults import chosen_for_game, chosen_for_network, network_of_recipe
from c4ppo.training.pace import chosen_for_pace

FINE_TUNING_RATE, TACTICS_COEF, RATING_SHARE = 5e-4, 0.1, 0.09


_WITH_OPENINGS = UsedIf(
    lambda c: c.game.allows_openings or not c.opening_moves, "in {config.game.name}"
)
_IN_CONNECT_FOUR = UsedIf(lambda c: c.game.extras.undecided_openings, "in {config.game.name}")
_WITH_SEQUENCE = UsedIf(lambda c: "dominant_sequence" in c.game.settings, "in {config.game.name}")
_UNLESS_TIMED = UsedIf(lambda c: c.max_seconds is None, "with max_seconds")
_WITH_NEW_WEIGHTS = UsedIf(lambda c: c.initial_weights is None, "with initial_weights")
_WITH_OPPONENTS = UsedIf(lambda c: c.self_play_share < 1, "in pure self-play")
_WITH_CRITIC = UsedIf(
    lambda c: (
        c.own_network or c.central_critic or (c.network or "mlp").startswith(("mlp", "counts"))
    ),
    "without a separate critic",
)
_WITH_CUDA = UsedIf(lambda c: c.cuda, "without cuda")
_WITH_TRACK = UsedIf(lambda c: c.track, "without track")


def _spelled(network: Any) -> Any:
    return network if is_code(network) else network_spelling(network)


def _objective_or_code(given: Any, as_code: Callable[[Any], Any]) -> Any:
    return given if isinstance(given, Objective) else as_code(given)


_Loss = Annotated[Code, WrapValidator(_objective_or_code)]
_Network = Annotated[NetworkName | str | Callable[..., Any], AfterValidator(_spelled)]


class GameSettings(Settings):
    """The games"""

    env_id: Annotated[str | Callable[..., Any], BeforeValidator(as_env_id), OWN_CODE] = "c4"
    """c4, a board such as c4-7x8, c4-dominant, an OpenSpiel game, or your own as FILE.py:NAME."""
    backend: Annotated[Maybe[Backend], AUTOMATIC] = None
    """What runs the rules. By default, the fastest that has the game."""
    num_envs: Count = 2048
    """Boards that are played at once, by each process. A short run of another game has fewer."""
    num_steps: Count = 8
    """Moves on each board for each update."""
    opening_moves: Annotated[Maybe[Whole], AUTOMATIC, _WITH_OPENINGS] = None
    """Each game starts after 0 to this many random moves. By default 28 in c4, with tables."""
    opening_candidates: Annotated[Count, Field(le=64)] = 1
    """Each opening is the most even of so many, by the learner's value."""
    undecided_openings: Annotated[bool, _IN_CONNECT_FOUR] = False
    """Draw only openings in which neither player is about to make four."""
    empty_board_share: Share = 0.0
    """The share of games that start with no random move. In a long run of c4 it is 0.25."""
    illegal_moves: IllegalMoves = "mask"
    """Hide them from the learner, play a random move in their place, or lose the game."""
    dominant_sequence: Annotated[str, BeforeValidator(written_sequence), _WITH_SEQUENCE] = "237"
    """The first player's consecutive moves that win c4-dominant, in columns 1 to 7."""


class RunSettings(Settings):
    """The run"""

    exp_name: Annotated[str, Field(min_length=1, max_length=100)] = "c4ppo"
    """Names the run's folder and its wandb run."""
    run_dir: Annotated[Maybe[Annotated[Path, AfterValidator(user_path)]], PLACE] = None
    """The run's folder. By default, a new one in runs/."""
    resume: Annotated[bool, PLACE] = False
    """Go on from run_dir's checkpoint, or start afresh if it has none yet."""
    seed: Whole = 1
    """The same seed and number of threads give the same weights."""
    total_timesteps: Annotated[Count, ADJUSTABLE, _UNLESS_TIMED] = 6_000_000
    """Moves to train for, on all boards and by either side. With tables, 36 million in c4."""
    max_seconds: Annotated[Maybe[Positive], ADJUSTABLE] = None
    """Train for this long in place of a number of moves."""
    network: Annotated[Maybe[_Network], AUTOMATIC, OWN_CODE] = None
    """Or patterns(width=256), or FILE.py:NAME. By default initial_weights', or the game's best."""
    initial_weights: Maybe[PlayerName] = None
    """Start from this run, RUN@NAME or weights file, in place of a new network."""
    weights_init: Annotated[Maybe[WeightsInit], _WITH_NEW_WEIGHTS] = None
    """How a new network's weights are drawn. By default, as torch draws them."""
    central_critic: Annotated[bool, _WITH_OPPONENTS] = False
    """Tell the critic, but never the actor, which opponent it faces."""
    optimizer: Literal["muon", "adam"] = "muon"
    """muon trains the hidden matrices with Muon and the rest with Adam."""
    learning_rate: Positive = 1e-2
    """The highest learning rate. With initial_weights, the default is 0.0005."""
    value_lr: Annotated[Maybe[Positive], _WITH_CRITIC] = None
    """The same for a separate critic, which mlp has. By default, learning_rate."""
    anneal_lr: bool = True
    """Warm the learning rate up briefly, and then lower it to 0."""
    checkpoint_seconds: Annotated[NonNegative, ADJUSTABLE] = 30.0
    """Time between checkpoints."""
    threads: Annotated[Maybe[Annotated[Count, Field(le=1024)]], ADJUSTABLE] = None
    """By default torch's choice. Use 1 where other programs keep the cores busy."""
    workers: Annotated[Maybe[Annotated[Whole, Field(le=256)]], ADJUSTABLE] = None
    """Processes that share a slow game's boards. By default, one for each core."""
    overlap: Annotated[Maybe[bool], ADJUSTABLE, AUTOMATIC] = None
    """Play the next rollout during the update. The default on 2+ CPU threads without target_kl."""
    cuda: Annotated[bool, ADJUSTABLE] = False
    """Use a GPU if there is one."""
    fit_to_gpu: Annotated[bool, ADJUSTABLE] = False
    """Give up compile or bfloat16 where the card lacks them, and halve num_envs until it fits."""
    torch_deterministic: Annotated[bool, ADJUSTABLE, _WITH_CUDA] = True
    """On a GPU, keep cuDNN to its repeatable algorithms."""
    precision: Annotated[Literal["float32", "bfloat16"], ADJUSTABLE] = "float32"
    """Of the learner's arithmetic. Weights stay in float32. bfloat16 is slow on most CPUs."""
    compile: Annotated[bool, ADJUSTABLE] = False
    """Pass the games and the learner through torch.compile. It is for a GPU, and slow to start."""


class UpdateSettings(LossSettings):
    """The update"""

    objective: Annotated[Maybe[_Loss | Literal["values"]], OWN_CODE] = None
    """Or an Objective of your own, as FILE.py:NAME. A rule for learning in the place of PPO's."""
    train_share: Annotated[TrainShare, WITH_PPO] = 0.7
    """Train on this share of the learner's moves: those with the most to teach."""
    final_ent_coef: Annotated[Maybe[NonNegative], WITH_PPO] = None
    """The entropy bonus goes in a straight line from ent_coef to this. By default it stays."""
    tactics_coef: Annotated[Maybe[NonNegative], AUTOMATIC] = None  # type: ignore[assignment]
    """The weight of a loss for passing up or allowing a four. By default 0.1 in plain games."""
    teacher: Maybe[PlayerName | Callable[..., Any]] = None
    """Also learn from this player's policy and value: any PLAYER, or search:N:self."""
    extra_loss: Annotated[Maybe[_Loss], OWN_CODE] = None
    """Your own addition to the loss, as FILE.py:NAME: an Objective or a function of a minibatch."""
    reward_bonus: Annotated[Maybe[Code], OWN_CODE] = None
    """Your own addition to the rewards, as FILE.py:NAME: from a RolloutData to one value a row."""


class TrackingSettings(Settings):
    """Tracking"""

    measure: Annotated[Maybe[Code], OWN_CODE] = None
    """Your own figures at each rating, as FILE.py:NAME: from the agent to a dict of numbers."""
    track: Annotated[bool, ADJUSTABLE] = False
    """Send the metrics to wandb too. It runs offline unless you are logged in."""
    wandb_project_name: Annotated[str, ADJUSTABLE, _WITH_TRACK] = "c4ppo"
    """The wandb project."""
    wandb_entity: Annotated[Maybe[str], ADJUSTABLE, _WITH_TRACK] = None
    """The wandb user or team."""
    wandb_group: Annotated[Maybe[str], ADJUSTABLE, _WITH_TRACK] = None
    """The wandb group. By default, exp_name."""
    wandb_tags: Annotated[Several[str], ADJUSTABLE, _WITH_TRACK] = ()
    """Tags for the wandb run."""
    tensorboard: Annotated[bool, ADJUSTABLE] = False
    """Write the metrics for TensorBoard too. It needs the tensorboard extra."""
    capture_video: Annotated[bool, ADJUSTABLE] = False
    """At the end, save a game of the agent against itself as game.gif."""


GROUPS = (
    RunSettings,
    GameSettings,
    ReplaySettings,
    ProofSettings,
    UpdateSettings,
    LeagueSettings,
    TrackingSettings,
)


class Config(
    TrackingSettings,
    LeagueSettings,
    UpdateSettings,
    ProofSettings,
    ReplaySettings,
    GameSettings,
    RunSettings,
):
    """The settings of a whole run, named like the flags: `Config(max_seconds=60, seed=2)`."""

    @property
    def game(self) -> Game:
        game = find_game(self.env_id)
        return find_game(game, self.dominant_sequence) if game == game_of("c4-dominant") else game

    @property
    def own_network(self) -> Any:
        """`network`, if it is the user's own."""
        return self.network if is_code(self.network) else None

    @property
    def batch_size(self) -> int:
        return self.num_envs * self.num_steps

    def chosen(self, network: Any) -> dict[str, Any]:
        """The settings that were not given, and that suit its game, this network and its length."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        recipe, of_network = chosen_for_game(self, network), chosen_for_network(self, network)
        chosen = {n: v for n, v in layered(recipe | of_network, given).items() if n not in given}
        if (
            chosen.get("num_minibatches", 1)
            > chosen.get("num_envs", self.num_envs) * self.num_steps
        ):
            del chosen["num_minibatches"]
        if not (self.psro or self.game.extras.scored_positions):
            of_user = of_network if is_code(network) else {}
            fixed = {*given, *of_user, *recipe.keys() - {"league_interval"}}
            chosen |= chosen_for_pace(self.model_copy(update=chosen), network, fixed)
        return chosen

    def resolved(self) -> "Config":
        """A copy in which the `AUTOMATIC` settings are chosen, for this game and this machine."""
        game, network = self.game, self._chosen_network(self.game)
        suited = self.chosen(network)
        opening_moves = suited.pop("opening_moves", self.opening_moves)
        if opening_moves is None:
            # Nothing tells how long a game of the user's own lasts.
            has_openings = game.allows_openings and not game.own_rules
            has_openings = has_openings and not self.psro
            opening_moves = min(20, max(0, game.max_moves // 2 - 1)) if has_openings else 0
            if game.board and not self.psro:
                opening_moves = min(20, int(size_of(game).length / 3))
        on_cpu = not (self.cuda and torch.cuda.is_available())
        can_overlap = on_cpu and (self.threads or torch.get_num_threads()) > 1
        # A rollout by older weights starts its update with some divergence already.
        can_overlap = can_overlap and self.target_kl is None and not self.psro
        # The user's own players and the update would have to take turns.
        can_overlap = can_overlap and game.repeats and not any(map(_is_own_player, self.opponents))
        chosen: dict[str, Any] = {
            "overlap": can_overlap if self.overlap is None else self.overlap,
            "backend": choose_backend(game, self.backend),
            "network": network,
            "opening_moves": opening_moves,
        }
        if self.tactics_coef is None:  # with a bonus, the quickest win may not be the best move
            is_plain = self.reward_bonus is None and self.objective is None
            is_plain = is_plain and not sees_wins(game, network)
            has_tactics = (game.extras.sensible_moves or game.board) and is_plain
            chosen["tactics_coef"] = TACTICS_COEF if has_tactics else 0.0
        if self.initial_weights and "learning_rate" not in self.model_fields_set:
            chosen["learning_rate"] = FINE_TUNING_RATE
        if self.objective is not None:
            suited = {
                name: v for name, v in suited.items() if name not in self.names_with(WITH_PPO)
            }
        is_scheduled = self.psro or bool(
            {"league_interval", "rating_share"} & self.model_fields_set
        )
        if self.max_seconds and not is_scheduled:
            chosen["rating_share"] = RATING_SHARE
        return Config(**dict(self) | suited | chosen)

    def check_has_objective(self) -> None:
        """Refuse a run in which PPO's own terms are off, and nothing takes their place."""
        is_taught = self.teacher is not None and self.teacher_coef
        has_own_loss = self.extra_loss is not None or self.objective is not None
        if not (self.pg_coef or self.vf_coef or is_taught or has_own_loss or self.imitation_coef):
            example = pasteable(self.initial_weights or "RUN")
            advice = f"add --teacher {example}" if self.teacher is None else "raise teacher_coef"
            raise InputError(
                "pg_coef and vf_coef are 0, as in the config mend, so this run needs a teacher "
                f"or an extra_loss to learn from: {advice}"
            )

    def to_plain(self) -> dict[str, Any]:
        """The settings as JSON data, to be stored."""
        plain = dict(self) | {
            name: Config.model_fields[name].default for name in self.names_with(PLACE)
        }
        plain |= {name: self.archived_names(plain[name]) for name in PLAYER_SETTINGS}
        plain["teacher"] = None if self.teacher is None else label_of(self.teacher)
        return {name: _plain(value) for name, value in plain.items()}

    def _chosen_network(self, game: Game) -> Any:
        if self.network is None and self.initial_weights:
            return load_network(self.initial_weights, None, "initial_weights").network_name
        name = self.network or network_of_recipe(self)
        # Looking ahead goes by the game's own payoffs, and by the moves that the rules allow.
        is_unusual = self.reward_bonus is not None or self.illegal_moves != "mask" or self.psro
        if name is None and is_unusual and (game.has_columns or game.board):
            return best_with_policy_head(game)
        return self.own_network or choose_network(game, name and str(name))

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.resume and self.run_dir is not None:
            return self  # the settings that are not given are the stored ones, not the defaults
        if self.resume:
            raise InputError("resume needs run_dir: the folder to go on from")
        choose_backend(self.game, self.backend)
        if self.tactics_coef:
            require_tactics(self.game)
        for name in ("hole_replay", "prove"):
            if getattr(self, name):
                self.game.require_foresight(name)
        if self.objective == "values" and not looks_ahead(
            self.game, self._chosen_network(self.game)
        ):
            raise InputError(NEEDS_LOOKAHEAD)
        if self.prove:
            self.game.require_provable()
        replays = [
            n for n in ("td_replay", "surprise_replay", "imitation_coef") if getattr(self, n)
        ]
        if replays and (self.game.has_chance or self.game.has_hidden_information):
            raise InputError(f"{replays[0]} needs a game with no chance and nothing hidden")
        if self.imitation_coef and self.game.payoff_scale != 1:
            raise InputError("imitation_coef needs a game that is only won, drawn or lost")
        if self.td_replay + self.surprise_replay + self.hole_replay > 1 + 1e-9:
            raise InputError("td_replay, surprise_replay and hole_replay add up to more than 1")
        if isinstance(self.network, str) and not self.own_network:
            choose_network(self.game, self.network)
        if self.num_minibatches > self.batch_size:
            raise InputError(
                f"num_minibatches ({self.num_minibatches}) is more than the {self.batch_size} "
                "moves of an update, which is num_envs times num_steps"
            )
        if self.num_steps < 3 and self.self_play_share < 1:
            raise InputError("num_steps must be at least 3 to learn from an opponent's replies")
        if self.num_steps < 3 and self.game.has_hidden_information:
            raise InputError("num_steps must be at least 3 in a game with hidden information")
        if self.num_steps < 3 and self.reward_bonus:
            raise InputError("num_steps must be at least 3 to learn from a reward_bonus")
        if self.psro:
            self._check_suits_psro()
        if self.opponents and not self.opponents_share * (1 - self.self_play_share):
            raise InputError(
                "opponents get no games: lower self_play_share or raise opponents_share"
            )
        return self

    def _check_suits_psro(self) -> None:
        is_chosen = "matchmaking" in self.model_fields_set
        conflicts = {
            "matchmaking must be nash or uniform": is_chosen
            and self.matchmaking not in ("nash", "uniform"),
            "every network joins the archive: leave out admission": self.admission != "interval",
            "a round's first games would be the last network's: leave out overlap": self.overlap,
            "the result is a mixture, which can't be proven: leave out prove": self.prove,
            "the mixture is for games from the start: leave out opening_moves": self.opening_moves,
            "the learner needs games against the mixture: lower self_play_share": (
                self.self_play_share == 1
            ),
        }
        if found := [conflict for conflict, applies in conflicts.items() if applies]:
            raise InputError(f"with psro, {found[0]}")


def layered(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge settings, so that each layer overrides those before it.

    `total_timesteps` and `max_seconds` are two ways to give one thing, the run's length. So a
    layer that gives either one replaces both.
    """
    merged: dict[str, Any] = {}
    for layer in layers:
        if "total_timesteps" in layer or none_by_name(layer.get("max_seconds")) is not None:
            merged.pop("total_timesteps", None)
            merged.pop("max_seconds", None)
        merged |= layer
    return merged


def _is_own_player(player: Any) -> bool:
    return names_code(player) if isinstance(player, str) else not isinstance(player, Agent)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(value)
    return reference_to(value) if callable(value) or isinstance(value, Objective) else value
