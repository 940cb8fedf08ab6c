"""The league of one training run: it picks opponents, rates the learner and keeps the archive."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import torch

from c4ppo.agents.agent import Agent
from c4ppo.agents.own_networks import Networks
from c4ppo.agents.players import grammar
from c4ppo.agents.players.baselines import baselines_of
from c4ppo.agents.players.lineup import Lineup
from c4ppo.agents.players.player import Player
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.evaluation.matches import Tally
from c4ppo.games.game import Game
from c4ppo.league.admission import Candidate, most_redundant
from c4ppo.league.archive import Archive
from c4ppo.league.ladder import place
from c4ppo.league.matchmaking import MATCHMAKERS, Standings
from c4ppo.league.profiles import PANEL_SIZE, Outcomes, measure_profiles, novelty
from c4ppo.league.rating import OpenSkillRating
from c4ppo.league.scheduling import most_informative_opponents, uncertain_pairing
from c4ppo.league.settings import LeagueSettings
from c4ppo.support.own_code import is_code, name_of, running
from c4ppo.support.seeding import derive_seed, seeded
from c4ppo.support.storage import Tree

_STATE = ("reviews", "learner_scores", "panel", "profiles")


def snapshot_name(global_step: int) -> str:
    return f"step-{global_step}"


def snapshot_step(name: str) -> int | None:
    """How many moves a snapshot has trained on, unless a user has added it under another name."""
    return int(name[5:]) if name.startswith("step-") and name[5:].isdecimal() else None


@dataclass
class League:
    settings: LeagueSettings
    seed: int
    archive: Archive
    reviews: int = 0
    learner_scores: dict[str, float] = field(default_factory=dict)
    """Against each snapshot, at the last review."""
    panel: list[str] = field(default_factory=list)
    profiles: Outcomes = field(default_factory=dict)
    rules: dict[str, Any] = field(default_factory=dict)
    """The user's `matchmaking` and `admission`, where the run has loaded them."""

    @classmethod
    def found(
        cls,
        agent: Agent,
        settings: LeagueSettings,
        seed: int,
        fixed: Mapping[str, Player],
    ) -> "League":
        """A league of the first agent, the settings' `fixed` players and the game's baselines."""
        rating = OpenSkillRating(
            settings.mu, settings.anchor_mu, settings.sigma, settings.rating_method
        )
        archive, initial = Archive(agent.game, rating), snapshot_name(0)
        anchor, games = (
            initial if settings.anchor == "initial" else "random",
            2 * settings.n_eval_matches,
        )
        ladder = {name: grammar.built_in_player(name) for name in baselines_of(agent.game)}
        founders: dict[str, Agent | Player] = {**fixed, **ladder, initial: agent}
        for name, policy in founders.items():
            archive.add(name, policy, mu=settings.anchor_mu if name == anchor else None)
        rating.set_anchor(anchor)
        founding_seed = derive_seed(seed, "founding")
        place(archive, initial, games, founding_seed)
        # Playing now also shows at once if a fixed player can't play this game.
        pairings = [(name, initial) for name in fixed if name not in ladder]
        archive.play(pairings, games, seed=founding_seed)
        return cls(settings, seed, archive, panel=["random", initial])

    def is_due(self, update: int) -> bool:
        """At each interval, and at 1, 2, 4... before the first, while the learner gains fastest."""
        interval = self.settings.league_interval
        return update % interval == 0 or (update < interval and update.bit_count() == 1)

    @cached_property
    def rivals(self) -> Lineup:
        """The snapshots that the learner meets until its next review."""
        names, rule = self.archive.snapshots, self.settings.matchmaking
        own = torch.tensor([self.learner_scores.get(name, 0.5) for name in names])
        standings = Standings(names, own, self.archive.rating.score_matrix(names)[0])
        weights = (
            self._by_own_rule("matchmaking", standings)
            if is_code(rule)
            else MATCHMAKERS[str(rule)](standings)
        )
        seed = derive_seed(self.seed, "rivals", self.reviews)
        return self.archive.sample(self.settings.active_opponents, weights, seed=seed)

    def lineup(self) -> Lineup:
        settings = self.settings
        others = 1 - settings.self_play_share
        fixed = others * settings.opponents_share if settings.opponents else 0
        players = [
            None,
            *self.rivals.players,
            *(self.archive[name] for name in settings.opponent_names),
        ]
        shares = [settings.self_play_share, *((others - fixed) * w for w in self.rivals.weights)]
        shares += [fixed / len(settings.opponents) for _ in settings.opponents]
        return Lineup(compress(players, shares), filter(None, shares))

    def references(self) -> list[Agent]:
        """The agents that the novelty loss pushes away from."""
        return [player.agent for player in self.rivals.players if isinstance(player, NetworkPlayer)]

    def review(self, agent: Agent, global_step: int) -> dict[str, Any]:
        """Rate the learner, and archive it if the rule admits it. Returns the metrics."""
        name, archive = snapshot_name(global_step), self.archive
        results = self._play_rating_matches(name, agent)
        candidate = self._judge(name, agent)
        estimate = archive.rating.estimates[name]._asdict()
        if admitted := self._admits(candidate):
            self._make_room(name)
        else:
            archive.remove(name, keep_evidence=False)
        self.reviews += 1
        vars(self).pop("rivals", None)
        total = Tally(*map(sum, zip(*results.values(), strict=True)))
        metrics = {
            "candidate": name,
            "results": {rival: list(tally) for rival, tally in results.items()},
            "win_rate": total.wins / total.games,
            "draw_rate": total.draws / total.games,
            "loss_rate": total.losses / total.games,
            "rating": estimate.pop("mu"),
            **estimate,
            "score": candidate.score,
            "profile": candidate.profile,
            "novelty": candidate.novelty,
            "admitted": admitted,
            "size": len(archive.snapshots),
        }
        return {f"league/{key}": value for key, value in metrics.items() if value is not None}

    def to_tree(self) -> Tree:
        return {"archive": self.archive.to_tree()} | {key: getattr(self, key) for key in _STATE}

    @classmethod
    def from_tree(
        cls,
        tree: Tree,
        settings: LeagueSettings,
        seed: int,
        game: Game,
        network: Networks,
        own_players: Mapping[str, Player],
    ) -> "League":
        archive = Archive.from_tree(tree["archive"], network, game, own_players)
        return cls(settings, seed, archive, **{key: tree[key] for key in _STATE})

    def pack_opponent(self, player: Player) -> Tree:
        """An opponent as data: its name, unless it has retired and is only finishing its games."""
        for name in self.archive:
            if player == grammar.as_player(self.archive[name], sample=True):
                return {"name": name}
        return grammar.player_to_tree(player)

    def unpack_opponent(self, tree: Tree, network: Networks) -> Player:
        if "name" in tree:
            return grammar.as_player(self.archive[tree["name"]], sample=True)
        return grammar.player_from_tree(tree, network)

    def _play_rating_matches(self, name: str, agent: Agent) -> dict[str, Tally]:
        """The newest snapshot is always met, and stands in for the learner in picking the rest."""
        archive, seed = self.archive, derive_seed(self.seed, "review", self.reviews)
        generator, newest = seeded(derive_seed(seed)), archive.snapshots[-1]
        others = self.settings.rating_opponents - 1
        rivals = [
            newest,
            *most_informative_opponents(
                archive.rating, newest, archive.playable, others, generator
            ),
        ]
        pairings = [
            *((name, rival) for rival in rivals),
            uncertain_pairing(archive.rating, archive.playable, generator),
        ]
        archive.add(name, agent, mu=archive.rating.ratings[newest].mu)
        results = archive.play(pairings, 2 * self.settings.n_eval_matches, seed=seed)
        return dict(zip(rivals, results[:-1], strict=True))

    def _judge(self, name: str, agent: Agent) -> Candidate:
        archive, names = self.archive, self.archive.snapshots
        scores = archive.rating.score_matrix(names)[0][-1, :-1]
        self.learner_scores = dict(zip(names[:-1], scores.tolist(), strict=True))
        profile = newness = None
        if self.settings.admission not in ("interval", "win-rate"):
            seed = derive_seed(self.seed, "profiles")
            self.profiles = measure_profiles(archive, names, self.panel, self.profiles, seed)
            table = torch.tensor([list(self.profiles[other].values()) for other in names])
            profile = self.profiles[name]
            newness = float(novelty(table[-1], table[:-1], self.settings.novelty_neighbours))
        rating = archive.rating.ratings[name].mu
        return Candidate(
            name, rating, float(scores.mean()), float(scores[-1]), profile, newness, agent.frozen()
        )

    def _admits(self, candidate: Candidate) -> bool:
        settings = self.settings
        if is_code(settings.admission):
            return bool(self._by_own_rule("admission", candidate))
        if settings.admission == "win-rate":
            return candidate.score_against_newest >= settings.win_rate_threshold
        if settings.admission == "novelty":
            new_enough = (candidate.novelty or 0) >= settings.novelty_threshold
            return new_enough and candidate.score >= settings.mc_threshold
        return True

    def _by_own_rule(self, kind: str, argument: object) -> Any:
        given = getattr(self.settings, kind)
        title = f"the {kind} rule {name_of(given)}"
        try:
            with running(title) if isinstance(given, str) else nullcontext():
                return (self.rules.get(kind) or given)(argument)
        except Exception as error:  # a script may stop its run with one, so it keeps its type
            error.add_note(f"It was raised by {title}")
            raise

    def _make_room(self, newcomer: str) -> None:
        archive = self.archive
        if len(archive.snapshots) > self.settings.archive_size:
            archive.remove(most_redundant(archive, archive.snapshots))
        self.panel = [name for name in self.panel if name in archive] + [newcomer]
        if len(self.panel) > PANEL_SIZE:
            self.panel.remove(most_redundant(archive, self.panel))
