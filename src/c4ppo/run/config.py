"""`Config`: every setting of a run, and the checks between them."""

import warnings
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from c4ppo.agent.networks import NetworkName, WeightsInit, choose_network
from c4ppo.envs.env import IllegalMoves
from c4ppo.envs.game import CONNECT_FOUR, DOMINANT, Game
from c4ppo.envs.make import Backend, choose_backend, find_game
from c4ppo.envs.notation import read_moves, write_moves
from c4ppo.errors import InputError
from c4ppo.files import user_path
from c4ppo.league.settings import LeagueSettings, PlayerName
from c4ppo.ppo.settings import PpoSettings, TrainShare
from c4ppo.settings import Count, Maybe, NonNegative, Positive, Settings, Several, Whole

OWN_FUNCTION = "own function"
"""What is stored in the place of a user's rule of matchmaking or admission."""


def _written_moves(value: Any) -> str:
    is_list = isinstance(value, list | tuple)
    written = write_moves(read_moves("".join(map(str, value if is_list else [value]))))
    if is_list:
        warnings.warn(
            f"dominant_sequence {list(value)} counts from 1 here, but from 0 in make_env: "
            f'write "{written}", which means the same in both',
            stacklevel=1,
        )
    return written


class GameSettings(Settings):
    """The games"""

    env_id: str = "c4"
    """c4, c4-dominant, or an OpenSpiel game such as tic_tac_toe."""
    backend: Maybe[Backend] = None
    """What runs the rules. By default, the fastest that has the game."""
    num_envs: Count = 2048
    """Boards that are played at once, by each process."""
    num_steps: Count = 8
    """Moves on each board for each update."""
    opening_moves: Maybe[Whole] = None
    """Each game starts after 0 to this many random moves. By default 20 in c4."""
    illegal_moves: IllegalMoves = "mask"
    """Hide them from the learner, play a random move in their place, or lose the game."""
    dominant_sequence: Annotated[str, BeforeValidator(_written_moves)] = write_moves(
        DOMINANT.dominant_sequence
    )
    """The first player's consecutive moves that win c4-dominant, in columns 1 to 7."""


class RunSettings(Settings):
    """The run"""

    exp_name: Annotated[str, Field(min_length=1, max_length=100)] = "c4ppo"
    """Names the run's folder and its wandb run."""
    run_dir: Maybe[Annotated[Path, AfterValidator(user_path)]] = None
    """The run's folder. By default, a new one in runs/."""
    resume: bool = False
    """Go on from run_dir's checkpoint, or start afresh if it has none yet."""
    seed: Whole = 1
    """The same seed and number of threads give the same weights."""
    total_timesteps: Count = 6_000_000
    """Moves to train for, on all boards and by either side."""
    max_seconds: Maybe[Positive] = None
    """Train for this long in place of a number of moves."""
    network: Maybe[NetworkName] = None
    """By default lines on Connect Four, and mlp on other games."""
    initial_weights: Maybe[PlayerName] = None
    """Start from this run, RUN@NAME or weights file, in place of a new network."""
    weights_init: Maybe[WeightsInit] = None
    """How a new network's weights are drawn. By default, as torch draws them."""
    central_critic: bool = False
    """Tell the critic, but never the actor, which opponent it faces."""
    optimizer: Literal["muon", "adam"] = "muon"
    """muon trains the hidden matrices with Muon and the rest with Adam."""
    learning_rate: Positive = 1e-2
    """The highest learning rate."""
    value_lr: Maybe[Positive] = None
    """The same for a separate critic, which mlp has. By default, learning_rate."""
    anneal_lr: bool = True
    """Warm the learning rate up briefly, and then lower it to 0."""
    checkpoint_seconds: NonNegative = 30.0
    """Time between checkpoints."""
    threads: Maybe[Annotated[Count, Field(le=1024)]] = None
    """By default torch's choice. Use 1 where other programs keep the cores busy."""
    overlap: Maybe[bool] = None
    """Play the next rollout during the update. The default on 2+ CPU threads without target_kl."""
    cuda: bool = False
    """Use a GPU if there is one."""
    torch_deterministic: bool = True
    """On a GPU, keep cuDNN to its repeatable algorithms."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """Of the learner's arithmetic. Weights stay in float32. bfloat16 is slow on most CPUs."""
    compile: bool = False
    """Pass the learner through torch.compile. It is meant for a GPU, and is slow to start."""


class UpdateSettings(PpoSettings):
    """The update"""

    train_share: TrainShare = 0.7
    """Train on this share of the learner's moves: those whose advantages are furthest from 0."""


class TrackingSettings(Settings):
    """Tracking"""

    track: bool = False
    """Send the metrics to wandb too. It runs offline unless you are logged in."""
    wandb_project_name: str = "c4ppo"
    """The wandb project."""
    wandb_entity: Maybe[str] = None
    """The wandb user or team."""
    wandb_group: Maybe[str] = None
    """The wandb group. By default, exp_name."""
    wandb_tags: Several[str] = ()
    """Tags for the wandb run."""
    tensorboard: bool = False
    """Write the metrics for TensorBoard too. It needs the tensorboard extra."""
    capture_video: bool = False
    """At the end, save a game of the agent against itself as game.gif."""


GROUPS = (RunSettings, GameSettings, UpdateSettings, LeagueSettings, TrackingSettings)


class Config(TrackingSettings, LeagueSettings, UpdateSettings, GameSettings, RunSettings):
    """The settings of a whole run, named like the flags: `Config(max_seconds=60, seed=2)`."""

    @property
    def game(self) -> Game:
        game = find_game(self.env_id)
        return find_game(game, self.dominant_sequence) if game == DOMINANT else game

    @property
    def batch_size(self) -> int:
        return self.num_envs * self.num_steps

    def resolved(self) -> "Config":
        """With each default that depends on the game or the machine written out."""
        game, opening_moves = self.game, self.opening_moves
        if opening_moves is None:
            opening_moves = (
                0 if game.dominant_sequence else min(20, max(0, game.max_moves // 2 - 1))
            )
        on_cpu = not (self.cuda and torch.cuda.is_available())
        can_overlap = on_cpu and (self.threads or torch.get_num_threads()) > 1
        # A rollout by older weights starts its update with some divergence already.
        can_overlap = can_overlap and self.target_kl is None
        chosen: dict[str, Any] = {
            "overlap": can_overlap if self.overlap is None else self.overlap,
            "backend": choose_backend(game, self.backend),
            "network": choose_network(game, self.network),
            "opening_moves": opening_moves,
        }
        return Config(**dict(self) | chosen)

    def to_plain(self) -> dict[str, Any]:
        """As JSON data. It leaves out where the run is, so that its folder can move."""
        plain = dict(self) | {"run_dir": None, "resume": False}
        return {
            name: OWN_FUNCTION if callable(v) else list(v) if isinstance(v, tuple) else v
            for name, v in plain.items()
        }

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.resume and self.run_dir is not None:
            return self  # the settings that are not given are the stored ones, not the defaults
        if self.resume:
            raise InputError("resume needs run_dir: the folder to go on from")
        choose_backend(self.game, self.backend)
        choose_network(self.game, self.network)
        if self.num_minibatches > self.batch_size:
            raise InputError(
                f"num_minibatches ({self.num_minibatches}) is more than the {self.batch_size} "
                "moves of an update, which is num_envs times num_steps"
            )
        if self.num_steps < 3 and self.self_play_share < 1:
            raise InputError("num_steps must be at least 3 to learn from an opponent's replies")
        if self.opponents and not self.opponents_share * (1 - self.self_play_share):
            raise InputError(
                "opponents get no games: lower self_play_share or raise opponents_share"
            )
        return self


def settings_without_effect(config: Config) -> list[str]:
    """A sentence for each changed setting that this run has no use for."""
    game, by_novelty = config.game, config.admission == "novelty"
    draws_rivals = config.self_play_share < 1 and not (
        config.opponents and config.opponents_share == 1
    )
    needs = {
        "total_timesteps": (config.max_seconds is None, "with max_seconds"),
        "dominant_sequence": (game.dominant_sequence, f"in {game.name}"),
        "opening_moves": (not (game.dominant_sequence and config.opening_moves), f"in {game.name}"),
        "torch_deterministic": (config.cuda, "without cuda"),
        "capture_video": (game.shares_board(CONNECT_FOUR), f"in {game.name}"),
        "weights_init": (config.initial_weights is None, "with initial_weights"),
        "value_lr": (config.network == "mlp" or config.central_critic, "without a separate critic"),
        "central_critic": (config.self_play_share < 1, "in pure self-play"),
        "kle_stop": (config.target_kl, "without target_kl"),
        "kle_rollback": (config.target_kl, "without target_kl"),
        "opponents_share": (config.opponents, "without opponents"),
        "win_rate_threshold": (config.admission == "win-rate", "without win-rate admission"),
        "novelty_neighbours": (
            by_novelty or callable(config.admission),
            "without novelty admission",
        ),
    }
    for name in ("mc_threshold", "novelty_threshold"):
        needs[name] = (by_novelty, "without novelty admission")
    for name in ("matchmaking", "active_opponents"):
        needs[name] = (draws_rivals or config.novelty_coef, "with no games against the archive")
    for name in ("wandb_project_name", "wandb_entity", "wandb_group", "wandb_tags"):
        needs[name] = (config.track, "without track")
    return [
        f"{name} has no effect {reason}"
        for name, (used, reason) in needs.items()
        if not used and getattr(config, name) != Config.model_fields[name].default
    ]
