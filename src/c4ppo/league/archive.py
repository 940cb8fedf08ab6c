"""`Archive`: frozen, named policies with their payoffs and ratings."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

import torch
from torch import Tensor

from c4ppo.agents.agent import Agent
from c4ppo.agents.own_networks import Networks
from c4ppo.agents.players import grammar
from c4ppo.agents.players.grammar import PlayerLike, as_player
from c4ppo.agents.players.lineup import Lineup
from c4ppo.agents.players.player import Player
from c4ppo.agents.players.simple import AbsentPlayer
from c4ppo.agents.weights_files import ARCHIVE_FILE
from c4ppo.envs.make import GameLike, game_for_weights, game_of
from c4ppo.evaluation.matches import Games, check_games, match_opening_moves, play_pairings
from c4ppo.games.stored import stored_game
from c4ppo.league.matchmaking import pfsp_weights
from c4ppo.ratings.metagame import MetaGame
from c4ppo.ratings.mixtures import nash_weights
from c4ppo.ratings.payoffs import MAX_MATCH_GAMES, Match, Payoffs, Tally, weight_of_paired_games
from c4ppo.ratings.rating import OpenSkillRating
from c4ppo.support.errors import InputError, suggestion
from c4ppo.support.files import locate
from c4ppo.support.progress import Progress
from c4ppo.support.seeding import seeded
from c4ppo.support.settings import whole
from c4ppo.support.storage import StateDict, load_tree, save_tree
from c4ppo.support.tables import Tabular

Pairing = tuple[str, str]
_GAMES_AT_ONCE = 8192


def _weight(played: Games) -> float:
    """How many independent games each of these is worth. Replays of one pair count as that pair."""
    share = played.independent_share
    return share if share < 1 else weight_of_paired_games(played.shares)


class Archive(Tabular):
    """Snapshots of agents, and fixed players to measure them by, in the order of their entry.

    Args:
        env: Whose game they play: by default `c4`. A name, an environment, or its factory.
        rating: Holds the payoffs and the ratings. By default, a new one.
    """

    def __init__(self, env: GameLike = "c4", rating: OpenSkillRating | None = None) -> None:
        self.game = game_of(env)
        self.rating = rating or OpenSkillRating()
        self._policies: dict[str, Agent | Player] = {}
        self.meta_game: MetaGame | None = None
        """The snapshots' payoffs, where a run has measured them, until a snapshot comes or goes."""

    def __len__(self) -> int:
        return len(self._policies)

    def __iter__(self) -> Iterator[str]:
        return iter(self._policies)

    def __contains__(self, name: object) -> bool:
        return name in self._policies

    def __getitem__(self, name: str) -> Agent | Player:
        if name not in self:
            raise InputError(f"the archive has no policy {name!r}{suggestion(name, self)}")
        return self._policies[name]

    @property
    def snapshots(self) -> list[str]:
        """The names of those that were added as agents, oldest first."""
        return [name for name, policy in self._policies.items() if isinstance(policy, Agent)]

    @property
    def playable(self) -> list[str]:
        """All the names, but for a user's functions that were not passed again after loading."""
        return [name for name in self if not isinstance(self[name], AbsentPlayer)]

    @property
    def payoffs(self) -> Payoffs:
        """The wins, draws and losses of every pair that has met."""
        return self.rating.payoffs

    def tables(self) -> dict[str, list[list[Any]]]:
        title = f"An archive of {self.game.name}, with {len(self.snapshots)} snapshots"
        return {title: self.rating.tables()["Ratings"]}

    def add(self, name: str, policy: PlayerLike, *, mu: float | None = None) -> None:
        """Add a frozen copy of an agent, or a fixed player. `mu` is a first guess at its rating."""
        entry = policy.frozen() if isinstance(policy, Agent) else as_player(policy)
        for agent in grammar.agents_of(as_player(entry)):
            agent.check_plays(self.game)
        if not isinstance(self._policies.get(name), AbsentPlayer):  # an absent one has its rating
            self.rating.add_policy(name, mu)
        self._policies[name] = entry
        if isinstance(entry, Agent):
            self.meta_game = None

    def remove(self, name: str, *, keep_evidence: bool = True) -> None:
        """With `keep_evidence`, what its games said about the others stays in their ratings."""
        self.rating.remove_policy(name, keep_evidence=keep_evidence)
        if isinstance(self._policies.pop(name), Agent):
            self.meta_game = None

    def sample(
        self,
        count: int = 4,
        weights: Sequence[float] | Tensor | None = None,
        *,
        seed: int | None = None,
    ) -> Lineup:
        """Draw opponents from the snapshots, with replacement. `weights` has one for each."""
        names, count = self.snapshots, whole("count", count, 1)
        if not names:
            raise InputError("the archive has no snapshot to draw: add an agent first")
        chances = torch.ones(len(names)) if weights is None else torch.as_tensor(weights).double()
        if chances.shape != (len(names),) or chances.min() < 0 or not 0 < chances.sum() < torch.inf:
            raise InputError(
                f"matchmaking needs {len(names)} weights of 0 or more, one for each snapshot, "
                f"that are not all 0; it gave {chances.tolist()}"
            )
        draws = torch.multinomial(chances, count, replacement=True, generator=seeded(seed))
        drawn, times = draws.unique(return_counts=True)
        return Lineup([self[names[index]] for index in drawn], times.tolist())

    def profile(
        self,
        policy: str | Agent | Player,
        panel: Sequence[str] | None = None,
        games: int = 100,
        *,
        seed: int = 0,
    ) -> Tensor:
        """A policy's mean outcome, in -1..1, against each of `panel`: by default, the snapshots.

        The policy is a name in the archive, an agent or a function. Nothing is recorded.
        """
        names = self.snapshots if panel is None else panel
        results = self.compare([(policy, name) for name in names], games, seed=seed)
        return torch.tensor([2 * result.score - 1 for result in results])

    def pfsp_weights(
        self, policy: str | Agent | Player, games: int = 100, *, seed: int = 0
    ) -> Tensor:
        """Weights for `sample` that favour the snapshots that beat this policy, in new games."""
        weights = pfsp_weights((self.profile(policy, games=games, seed=seed) + 1) / 2)
        return weights / weights.sum()

    def nash_weights(self) -> Tensor:
        """Weights for `sample`: the mixture of the snapshots that, by the payoffs, none beats."""
        return torch.tensor(nash_weights(self.snapshots, self.rating, self.meta_game))

    def compare(
        self,
        pairings: Sequence[tuple[str | Agent | Player, str]],
        games: int = 100,
        *,
        seed: int = 0,
    ) -> list[Tally]:
        """Play each pairing from the same openings, and record nothing.

        Snapshots play their top moves. In a game without openings or chance they sample instead, or
        each match would be two games over and over.
        """
        return [Tally.of_shares(played.shares) for played in self._games(pairings, games, seed)]

    def play(
        self,
        pairings: Sequence[Pairing],
        games: int = 100,
        *,
        seed: int | None = None,
        progress: Progress | None = None,
    ) -> list[Tally]:
        """Play each pairing of names, and enter the results in the payoffs and ratings."""
        matches = self.measure(pairings, games, seed=seed, progress=progress)
        self.rating.record_matches(matches)
        return [match.tally for match in matches]

    def measure(
        self,
        pairings: Sequence[Pairing],
        games: int,
        *,
        seed: int | None,
        progress: Progress | None = None,
    ) -> list[Match]:
        """Play each pairing of names, and leave it to the caller to record the matches."""
        each = self._games(pairings, games, seeded(seed).initial_seed(), progress)
        return [
            Match(a, b, Tally.of_shares(played.shares), _weight(played))
            for (a, b), played in zip(pairings, each, strict=True)
        ]

    def _games(
        self,
        pairings: Sequence[tuple[str | Agent | Player, str]],
        games: int,
        seed: int,
        progress: Progress | None = None,
    ) -> Iterator[Games]:
        games = check_games(games, MAX_MATCH_GAMES)
        sample = not (match_opening_moves(self.game, None) or self.game.has_chance)
        step = max(1, _GAMES_AT_ONCE // games)

        def player(side: str | Agent | Player) -> Player:
            return as_player(self[side] if isinstance(side, str) else side, sample=sample)

        sides = [(player(a), player(b)) for a, b in pairings]
        for start in range(0, len(sides), step):
            part = sides[start : start + step]
            yield from play_pairings(self.game, part, games // 2, None, seed, progress)

    def to_tree(self) -> StateDict:
        return {
            "game": self.game.to_tree(),
            "players": {name: grammar.player_to_tree(as_player(self[name])) for name in self},
            "snapshots": self.snapshots,
            "rating": self.rating.to_tree(),
            "meta_game": self.meta_game._asdict() if self.meta_game else None,
        }

    def load_tree(
        self, tree: StateDict, network: Networks = None, players: Mapping[str, Player] | None = None
    ) -> None:
        """Become the stored archive. It works in place, since a user's part may hold this one."""
        self.rating, self._policies = OpenSkillRating.from_tree(tree["rating"]), {}
        given = {name: as_player(player) for name, player in (players or {}).items()}
        lenders = {name: agents for name in given if (agents := grammar.agents_of(given[name]))}
        for name, stored in tree["players"].items():
            # An agent that is passed again lends only its network. The stored weights stay.
            own = [agent.network for agent in lenders[name]] if name in lenders else network
            if name in tree["snapshots"]:
                self._policies[name] = Agent.from_tree(stored["agent"], own).frozen()
            else:
                self._policies[name] = grammar.player_from_tree(stored, own)
        for name, player in given.items():
            if isinstance(self[name], AbsentPlayer):
                self._policies[name] = player
            elif name not in lenders:
                raise InputError(f"{name!r} is stored in the archive, so it can't be replaced")
        self.meta_game = MetaGame(**tree["meta_game"]) if tree.get("meta_game") else None

    def save(self, path: str | PathLike[str]) -> None:
        """To a file, or into a folder that exists. A function's results are kept, but no code."""
        save_tree(locate(path, ARCHIVE_FILE), "archive", self.to_tree())

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        network: Networks = None,
        *,
        env: "GameLike | None" = None,
        players: Mapping[str, Player] | None = None,
    ) -> "Archive":
        """From a file or a run folder. Pass your own `network`, `env` and `players` again."""
        tree = load_tree(locate(path, ARCHIVE_FILE), "archive")
        archive = cls(stored_game(tree["game"]))
        archive.load_tree(tree, network, players)
        if env is not None:
            game = game_for_weights(game_of(env), archive.game)
            if not game.shares_board(archive.game):
                raise InputError(f"{path} is an archive of {archive.game.name}, not of {game.name}")
            archive.game = game
        return archive
