"""`Env`: a batch of games that step together, whatever runs their rules."""

from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.collect.protocols import Step
from c4ppo.collect.seating import Seating
from c4ppo.envs.illegal_moves import IllegalMoves, is_legal, treat
from c4ppo.envs.openings import Openings, OpeningSupply
from c4ppo.envs.turn import Turn, moves_in
from c4ppo.games.chance import after_chance, luck_from
from c4ppo.games.game import NO_MOVE
from c4ppo.games.positions import Positions, without_padding
from c4ppo.games.simulator import Simulator
from c4ppo.support.errors import InputError
from c4ppo.support.seeding import derive_seed, seeded
from c4ppo.support.storage import StateDict


class Env:
    """Games that step together. A finished game stays on its board until it is reset.

    Attributes:
        positions: Where the games stand. Chance events are drawn as soon as they come.
        moves: Each game's moves so far, its opening included, padded with -1.
        opening_length: How many of those it started with.
        seeds: What decides each game's chance events, if it has any.
        totals: What each game has paid to seat 0 since its opening.
        resets: How many games each board has started.
        counts: Running totals, such as of the `illegal_moves` that were skipped or forfeited.
        seating: Who plays on each board in a rollout.
        generator: The source of all chance in these games, the players' included.
    """

    def __init__(
        self,
        simulator: Simulator,
        num_envs: int,
        openings: OpeningSupply,
        illegal_moves: IllegalMoves,
        generator: torch.Generator,
    ) -> None:
        self.game, self.device, self.num_envs = simulator.game, simulator.device, num_envs
        self.openings, self.opening_moves = openings, openings.longest
        self.illegal_moves, self.generator = illegal_moves, generator
        self.positions = Positions.start(simulator, num_envs)
        self.moves = torch.full((num_envs, self.game.max_moves + 1), NO_MOVE, device=self.device)
        self.opening_length, self.resets = (torch.zeros_like(self.length) for _ in range(2))
        self.seeds, self.totals = torch.zeros_like(self.length), self.length.float()
        self.counts = {"illegal_moves": self.length.new_zeros(())}
        self.seating = Seating(num_envs, self.device)
        self._luck = luck_from(torch.zeros(num_envs, dtype=torch.long))
        self._is_closed = False
        self.reset()

    @property
    def seat(self) -> Tensor:
        """Who is to move on each board: 0 or 1."""
        return self.positions.seat

    @property
    def length(self) -> Tensor:
        """How many moves each game has."""
        return self.positions.length

    @property
    def over(self) -> Tensor:
        """Which games have ended."""
        return self.positions.over

    @property
    def hides_something(self) -> bool:
        return self.game.has_hidden_information

    @property
    def is_traceable(self) -> bool:
        """Whether a step is all tensor operations, with no random numbers of its own."""
        draws = self.game.has_chance or self.illegal_moves == "skip"
        simulator = self.positions.simulator
        return simulator.is_vectorized and simulator.is_traceable and not draws

    @property
    def single_observation_space(self) -> Any:
        return self.game.single_observation_space

    @property
    def single_action_space(self) -> Any:
        return self.game.single_action_space

    def observe(self, seat: Tensor | None = None) -> Tensor:
        """Each board as `seat` sees it: by default, the player to move."""
        return self.positions.observe(seat)

    def turn(self) -> Turn:
        return Turn.at(self.game, self.positions, self.moves, self.generator)

    def turn_of_running_games(self) -> Turn:
        """Only the games that are not over, which saves observing the others."""
        rows = (~self.over).nonzero()[:, 0]
        moves = moves_in(self.game, self.moves, rows, self.length)
        return Turn.at(self.game, self.positions.select(rows), moves, self.generator)

    def legal(self) -> Tensor:
        """A mask of each board's legal moves."""
        return self.positions.legal()

    def choices(self, legal: Tensor) -> Tensor:
        """The moves that the learner may choose from, given the legal ones."""
        return legal if self.illegal_moves == "mask" else torch.ones_like(legal)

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
        self.moves = self.moves.clone()  # the caller may still hold the last games' moves
        if openings is None:
            self.openings.prepare(to_all=which is None)
            self.start_from(self.openings.deal(fresh), fresh, seeds)
        else:
            moves = without_padding(openings.to(self.device).masked_fill(~fresh[:, None], NO_MOVE))
            self.start_from(Openings.of(self.positions.simulator, moves), fresh, seeds)

    def prepare_restart(self) -> None:
        if self._is_closed:
            raise CancelledError
        self.openings.prepare()

    def restart(self) -> None:
        """Reset the games that are over. Unlike `prepare_restart`, this can be compiled."""
        self.start_from(self.openings.deal(self.over), self.over)

    def start_from(self, openings: Openings, fresh: Tensor, seeds: Tensor | None = None) -> None:
        """`reset`, once the openings are at hand."""
        if self.game.has_chance:
            seeds = self.new_seeds() if seeds is None else seeds.to(self.device)
            self.seeds = seeds.where(fresh, self.seeds)
            self._luck[fresh.cpu().numpy()] = luck_from(self.seeds[fresh])
        padding = self.moves.shape[1] - openings.moves.shape[1]
        if openings.positions is None or not self.positions.simulator.is_vectorized:
            self._replay(openings.moves, fresh)
            # Only those rows, since a game may allow tens of thousands of moves.
            self.moves[fresh] = F.pad(openings.moves[fresh], (0, padding), value=NO_MOVE).long()
        else:
            self.positions = openings.positions.where(fresh, self.positions)
            moves = F.pad(openings.moves, (0, padding), value=NO_MOVE)
            self.moves = moves.where(fresh[:, None], self.moves)
        self.opening_length = self.length.where(fresh, self.opening_length)
        self.totals = self.totals.masked_fill(fresh, 0)
        self.resets = self.resets + fresh

    def new_seeds(self) -> Tensor:
        return torch.randint(2**31, (self.num_envs,), generator=self.generator, device=self.device)

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Make one move in each unfinished game.

        Returns:
            The mover's payoff, such as +1 for a win, and whether this move ended the game.
        """
        return self.play(actions, torch.zeros_like(self.over))[:2]

    def play(self, actions: Tensor, resigns: Tensor) -> Step:
        """`step`, with all that came of it. The games of the mask `resigns` are lost instead."""
        before, legal = self.positions, self.legal()
        resigns = resigns & ~before.over
        illegal = ~before.over & ~resigns & ~is_legal(actions, legal)
        self.count("illegal_moves", illegal)
        actions, forfeits = treat(self.illegal_moves, actions, illegal, legal, self.generator)
        gives_up = resigns | forfeits
        actions = actions.masked_fill(before.over | gives_up, NO_MOVE)
        self.moves.scatter_(1, before.length[:, None], actions[:, None])

        after = self._after(before, actions)
        self.positions = replace(after, over=after.over | gives_up)
        results = ((after.paid - before.paid) * before.sign).float()
        results = results - self.game.payoff_scale * gives_up + 0.0  # which is never -0.0
        self.totals = self.totals + results * before.sign
        ended = self.over & ~before.over
        # A game that was replayed from a position is left out: that may be halfway to the event.
        counts = ended & (self.opening_length == 0)
        events = after.simulator.events(after.state)
        rates = {name: mask.float().where(counts, torch.nan) for name, mask in events.items()}
        return Step(results, ended, rates)

    def count(self, name: str, events: Tensor) -> None:
        """Add a mask's events to one of `counts`. The dict is replaced, so a kept one stays."""
        self.counts = self.counts | {name: self.counts.get(name, 0) + events.sum()}

    def state_dict(self) -> StateDict:
        """The games' state. It holds moves, not boards, so it is the same on every backend."""
        return {
            "moves": without_padding(self.moves).clone(),
            "opening_length": self.opening_length,
            "seeds": self.seeds,
            "totals": self.totals,
            "over": self.over,
            "counts": self.counts,
            "openings": self.openings.state_dict(),
            "generator": self.generator.get_state(),
        }

    def load_state_dict(self, state: StateDict) -> None:
        if len(state["over"]) != self.num_envs:
            raise InputError(f"this state has {len(state['over'])} games, not {self.num_envs}")
        is_too_long = (state["moves"][:, self.game.max_moves :] != NO_MOVE).any()
        if is_too_long or not self.game.repeats:  # they can't be replayed, so the games start anew
            state = state | {"moves": state["moves"][:, :0], "over": state["over"] | True}
        self.reset(openings=state["moves"], seeds=state["seeds"])
        self.positions = replace(self.positions, over=state["over"].to(self.device) | self.over)
        self.totals = state["totals"].to(self.device)
        self.opening_length = state["opening_length"].to(self.device)
        self.counts = {name: count.to(self.device) for name, count in state["counts"].items()}
        self.openings.load_state_dict(state["openings"])
        if state["generator"].shape == self.generator.get_state().shape:
            self.generator.set_state(state["generator"])
        else:  # it is from another kind of device
            self.reseed(derive_seed(state["generator"].tolist()))

    def hand_over(self, simulator: Simulator) -> None:
        """Go on with the same games on another backend."""
        state, resets = self.state_dict(), self.resets
        self.positions = Positions.start(simulator, self.num_envs)
        self.load_state_dict(state)
        self.resets = resets

    def close(self) -> None:
        """A rollout that another thread is playing ends at its next step."""
        self._is_closed = True
        self.positions.simulator.close()

    def _replay(self, moves: Tensor, fresh: Tensor) -> None:
        if not fresh.any():
            return
        positions = after_chance(self.positions.restarted(fresh, self.seeds), self._luck)
        moves = without_padding(moves.masked_fill(~fresh[:, None], NO_MOVE))
        if moves.numel() and positions.simulator.play_through and not self.game.has_chance:
            self.positions = positions.played_through(fresh.nonzero()[:, 0], moves[fresh])
            return
        for actions in moves.T:
            positions = self._after(positions, actions.masked_fill(positions.over, NO_MOVE))
        self.positions = positions

    def _after(self, positions: Positions, actions: Tensor) -> Positions:
        after = positions.after(actions)
        return after_chance(after, self._luck) if self.game.has_chance else after

    def _repr_html_(self) -> str | None:
        draw = self.game.extras.picture_html
        return draw(self.moves) if draw else None
