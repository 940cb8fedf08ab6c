"""A batch of games: a backend with the wrappers on."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.envs.backends.bitboards import TorchBoards
from c4ppo.envs.backends.boards import Boards
from c4ppo.envs.openings import OpeningSupply
from c4ppo.envs.wrappers.wrapper import Step, Wrapper
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import derive_seed, seeded
from c4ppo.support.storage import Tree


class Env:
    """Games that step together. A finished game stays on its board until it is reset.

    Attributes:
        moves: Each game's moves so far, its opening included, padded with -1.
        length: How many moves each game has.
        opening_length: How many of those it started with.
        seeds: What decides each game's chance events, if it has any.
        totals: What each game has paid to seat 0 since its opening.
        over: Which games have ended.
        resets: How many games each board has started.
        counts: Running totals, such as of the `illegal_moves` that were skipped or forfeited.
        generator: The source of all chance in these games, the players' included.
    """

    def __init__(
        self,
        game: Game,
        boards: Boards,
        num_envs: int,
        openings: OpeningSupply,
        wrappers: Sequence[Wrapper],
        generator: torch.Generator,
        device: torch.device,
    ) -> None:
        self.game, self.num_envs, self.wrappers = game, num_envs, wrappers
        self.generator, self.device = generator, device
        self.boards, self.openings = boards, openings
        self.opening_moves = openings.longest
        self.moves = torch.full((num_envs, game.max_moves + 1), NO_MOVE, device=self.device)
        self.length = torch.zeros(num_envs, dtype=torch.long, device=self.device)
        self.opening_length = torch.zeros_like(self.length)
        self.seeds, self.totals = torch.zeros_like(self.length), self.length.float()
        self.over = torch.zeros(num_envs, dtype=torch.bool, device=self.device)
        self.counts = {"illegal_moves": self.length.new_zeros(())}
        self.resets = torch.zeros_like(self.length)
        self.reset()

    @property
    def seat(self) -> Tensor:
        """Who is to move on each board: 0 or 1."""
        return self.boards.seat()

    @property
    def is_traceable(self) -> bool:
        """Whether a step is all tensor operations, with no random numbers of its own."""
        return isinstance(self.boards, TorchBoards) and not any(w.draws for w in self.wrappers)

    @property
    def single_observation_space(self) -> Any:
        return self.game.single_observation_space

    @property
    def single_action_space(self) -> Any:
        return self.game.single_action_space

    def observe(self, seat: Tensor | None = None) -> Tensor:
        """Each board as `seat` sees it: by default, the player to move."""
        seat = self.seat if seat is None else seat
        obs = self.boards.observe(seat)
        for wrapper in self.wrappers:
            obs = wrapper.observation(obs, seat)
        return obs

    def legal(self) -> Tensor:
        return self.boards.legal()

    def choices(self, legal: Tensor) -> Tensor:
        """The moves that the learner may choose from, given the legal ones."""
        for wrapper in self.wrappers:
            legal = wrapper.choices(legal)
        return legal

    def reseed(self, seed: int) -> None:
        self.generator.set_state(seeded(seed, self.device).get_state())
        self.openings.discard()

    def reset(
        self,
        which: Tensor | None = None,
        openings: Tensor | None = None,
        seeds: Tensor | None = None,
    ) -> None:
        """Start new games.

        Args:
            which: A mask of the boards to reset. By default, all of them.
            openings: Legal moves to start from, padded with -1: a row for every board.
            seeds: One for every board. Games with equal ones have the same chance events.
        """
        fresh = torch.ones_like(self.over) if which is None else which
        if openings is None:
            self.openings.prepare(to_all=which is None)
            openings = self.openings.deal(fresh)
        openings = openings.to(self.device)
        if self.game.has_chance:
            seeds = self.new_seeds() if seeds is None else seeds.to(self.device)
            self.seeds = seeds.where(fresh, self.seeds)
        self.boards.restart(fresh, openings, self.seeds)
        self.totals = self.totals.masked_fill(fresh, 0)
        padded = F.pad(openings, (0, self.moves.shape[1] - openings.shape[1]), value=NO_MOVE)
        self.moves = padded.where(fresh[:, None], self.moves)
        self.length = (openings != NO_MOVE).sum(1).where(fresh, self.length)
        self.opening_length = self.length.where(fresh, self.opening_length)
        self.over = self.over & ~fresh
        self.resets = self.resets + fresh

    def new_seeds(self) -> Tensor:
        return torch.randint(2**31, (self.num_envs,), generator=self.generator, device=self.device)

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Make one move in each unfinished game.

        Returns:
            The mover's payoff, such as +1 for a win, and whether this move ended the game.
        """
        return self.play(actions, torch.zeros_like(self.over))[1:3]

    def play(self, actions: Tensor, resigns: Tensor) -> Step:
        """`step`, with all that came of it. The games of the mask `resigns` are lost instead."""
        resigns, seat = resigns & ~self.over, self.seat
        step = Step(actions, 0.0 - self.game.payoff_scale * resigns, resigns, {})
        for wrapper in self.wrappers:
            step = wrapper.before_move(self, step)
        actions = step.actions.masked_fill(self.over | step.ended, NO_MOVE)
        results, ended = self.boards.play(actions)
        self.moves.scatter_(1, self.length[:, None], actions[:, None])
        self.length = self.length + (actions != NO_MOVE)
        step = Step(actions, step.results + results, step.ended | ended, {})
        for wrapper in self.wrappers:
            step = wrapper.after_move(self, step)
        self.over = self.over | step.ended
        self.totals = self.totals + step.results * (1 - 2 * seat)
        return step

    def count(self, name: str, events: Tensor) -> None:
        """Add a mask's events to one of `counts`. The dict is replaced, so a kept one stays."""
        self.counts = self.counts | {name: self.counts.get(name, 0) + events.sum()}

    def state_dict(self) -> Tree:
        """The games' state. It holds moves, not boards, so it is the same on every backend."""
        return {
            "moves": self.moves,
            "opening_length": self.opening_length,
            "seeds": self.seeds,
            "totals": self.totals,
            "over": self.over,
            "counts": self.counts,
            "openings": self.openings.state_dict(),
            "generator": self.generator.get_state(),
        }

    def load_state_dict(self, state: Tree) -> None:
        if len(state["over"]) != self.num_envs:
            raise InputError(f"this state has {len(state['over'])} games, not {self.num_envs}")
        is_too_long = (state["moves"][:, self.game.max_moves :] != NO_MOVE).any()
        if is_too_long or not self.game.repeats:  # they can't be replayed, so the games start anew
            state = state | {"moves": state["moves"][:, :0], "over": state["over"] | True}
        self.reset(openings=state["moves"], seeds=state["seeds"])
        self.totals = state["totals"].to(self.device)
        self.opening_length = state["opening_length"].to(self.device)
        self.over = state["over"].to(self.device)
        self.counts = {name: count.to(self.device) for name, count in state["counts"].items()}
        self.openings.load_state_dict(state["openings"])
        if state["generator"].shape == self.generator.get_state().shape:
            self.generator.set_state(state["generator"])
        else:  # it is from another kind of device
            self.reseed(derive_seed(state["generator"].tolist()))

    def _repr_html_(self) -> str | None:
        return self.game.picture_html(self.moves)
