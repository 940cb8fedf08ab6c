"""The league of one training run: it picks opponents, rates the learner and keeps the archive."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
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
from c4ppo.support.storage import StateDict

_STATE = ("reviews", "learner_scores", "panel", "profiles")


def snapshot_name(global_step: int) -> str:
    return f"step-{global_step}"


def snapshot_step(name: str) -> int | None:
    """How many moves a snapshot has trained on, unless a user has added it under another name."""
    return int(name[5:]) if name.startswith("step-") and name[5:].isdecimal() else None


@dataclass
class League:
    """A snapshot is a frozen copy of the learner. A review rates the learner, and may add one."""

    settings: LeagueSettings
    seed: int
    archive: Archive
    reviews: int = 0
    """How many there have been. Each draws its chance from the seed and this number."""
    learner_scores: dict[str, float] = field(default_factory=dict)
    """Against each snapshot, at the last review."""
    panel: list[str] = field(default_factory=list)
    """The policies against which novelty is measured."""
    profiles: Outcomes = field(default_factory=dict)
    """Each snapshot's results against that panel."""
    rules: dict[str, Any] = field(default_factory=dict)
    """The user's `matchmaking` and `admission`, where the run has loaded them."""
    _rivals: Lineup | None = field(default=None, init=False)

    @classmethod
    def create(
        cls, agent: Agent, settings: LeagueSettings, seed: int, fixed: Mapping[str, Player]
    ) -> "League":
        """A league of the first agent, the settings' `fixed` players and the game's baselines."""
        rating = OpenSkillRating(
            settings.mu, settings.anchor_mu, settings.sigma, settings.rating_method
        )
        archive, first = Archive(agent.game, rating), snapshot_name(0)
        anchor = first if settings.anchor == "initial" else "random"
        baselines = {name: grammar.built_in_player(name) for name in baselines_of(agent.game)}
        members: dict[str, Agent | Player] = {**fixed, **baselines, first: agent}
        for name, policy in members.items():
            archive.add(name, policy, mu=settings.anchor_mu if name == anchor else None)
        rating.set_anchor(anchor)

        games, first_seed = 2 * settings.n_eval_matches, derive_seed(seed, "founding")
        place(archive, first, games, first_seed)
        # Playing now also shows at once if a fixed player can't play this game.
        pairings = [(name, first) for name in fixed if name not in baselines]
        archive.play(pairings, games, seed=first_seed)
        return cls(settings, seed, archive, panel=["random", first])

    # Picking opponents.

    def lineup(self) -> Lineup:
        """Who shares the learner's games: itself, some snapshots, and the fixed opponents."""
        settings, rivals = self.settings, self.rivals()
        others_share = 1 - settings.self_play_share
        fixed_share = others_share * settings.opponents_share if settings.opponents else 0

        entries: list[tuple[Agent | Player | None, float]] = [(None, settings.self_play_share)]
        for rival, weight in zip(rivals.players, rivals.weights, strict=True):
            entries.append((rival, weight * (others_share - fixed_share)))
        for name in settings.opponent_names:
            entries.append((self.archive[name], fixed_share / len(settings.opponents)))
        entries = [(player, share) for player, share in entries if share > 0]
        return Lineup([player for player, _ in entries], [share for _, share in entries])

    def rivals(self) -> Lineup:
        """The snapshots that the learner meets until its next review, drawn by matchmaking."""
        if self._rivals is None:
            seed = derive_seed(self.seed, "rivals", self.reviews)
            count = self.settings.active_opponents
            self._rivals = self.archive.sample(count, self._matchmaking_weights(), seed=seed)
        return self._rivals

    def references(self) -> list[Agent]:
        """The agents that the novelty loss pushes away from."""
        return [rival.agent for rival in self.rivals().players if isinstance(rival, NetworkPlayer)]

    def _matchmaking_weights(self) -> Any:
        names, rule = self.archive.snapshots, self.settings.matchmaking
        learner_scores = torch.tensor([self.learner_scores.get(name, 0.5) for name in names])
        scores, _ = self.archive.rating.score_matrix(names)
        standings = Standings(names, learner_scores, scores)
        if is_code(rule):
            return self._by_own_rule("matchmaking", standings)
        return MATCHMAKERS[str(rule)](standings)

    # Rating the learner.

    def is_due(self, update: int) -> bool:
        """At each interval, and at 1, 2, 4... before the first, while the learner gains fastest."""
        interval, is_power_of_two = self.settings.league_interval, update.bit_count() == 1
        return update % interval == 0 or (update < interval and is_power_of_two)

    def review(self, agent: Agent, global_step: int) -> dict[str, Any]:
        """Rate the learner, and archive it if the rule admits it. Returns the metrics."""
        name = snapshot_name(global_step)
        results = self._play_rating_matches(name, agent)  # for which it joins the archive
        candidate, estimate = self._judge(name, agent), self.archive.rating.estimates[name]
        admitted = self._admits(candidate)
        if admitted:
            self._make_room(name)
        else:
            self.archive.remove(name, keep_evidence=False)
        self.reviews += 1
        self._rivals = None
        outcome = {"admitted": admitted, "size": len(self.archive.snapshots)}
        return _metrics(candidate, estimate._asdict(), results, outcome)

    def _play_rating_matches(self, name: str, agent: Agent) -> dict[str, Tally]:
        """Its results against the newest snapshot, and against others near that one's rating."""
        archive, seed = self.archive, derive_seed(self.seed, "review", self.reviews)
        generator, newest = seeded(derive_seed(seed)), archive.snapshots[-1]
        count = self.settings.rating_opponents - 1
        others = most_informative_opponents(
            archive.rating, newest, archive.playable, count, generator
        )
        opponents = [newest, *others]
        # One more match, between two older policies, keeps their ratings improving too.
        older_pair = uncertain_pairing(archive.rating, archive.playable, generator)

        archive.add(name, agent, mu=archive.rating.ratings[newest].mu)
        pairings = [*((name, opponent) for opponent in opponents), older_pair]
        results = archive.play(pairings, 2 * self.settings.n_eval_matches, seed=seed)
        return dict(zip(opponents, results[:-1], strict=True))

    def _judge(self, name: str, agent: Agent) -> Candidate:
        """All that a rule of admission may go by. The learner is the archive's last snapshot."""
        names = self.archive.snapshots
        all_scores, _ = self.archive.rating.score_matrix(names)
        scores = all_scores[-1, :-1]
        self.learner_scores = dict(zip(names[:-1], scores.tolist(), strict=True))
        needs_novelty = self.settings.admission not in ("interval", "win-rate")
        newness = self._measure_novelty() if needs_novelty else None
        return Candidate(
            name,
            rating=self.archive.rating.ratings[name].mu,
            score=float(scores.mean()),
            score_against_newest=float(scores[-1]),
            profile=self.profiles[name] if needs_novelty else None,
            novelty=newness,
            agent=agent.frozen(),
        )

    def _measure_novelty(self) -> float:
        """How far the last snapshot's results against the panel are from all the others'."""
        names, seed = self.archive.snapshots, derive_seed(self.seed, "profiles")
        self.profiles = measure_profiles(self.archive, names, self.panel, self.profiles, seed)
        table = torch.tensor([list(self.profiles[name].values()) for name in names])
        return float(novelty(table[-1], table[:-1], self.settings.novelty_neighbours))

    def _admits(self, candidate: Candidate) -> bool:
        settings = self.settings
        if is_code(settings.admission):
            return bool(self._by_own_rule("admission", candidate))
        if settings.admission == "win-rate":
            return candidate.score_against_newest >= settings.win_rate_threshold
        if settings.admission == "novelty":
            is_new = (candidate.novelty or 0) >= settings.novelty_threshold
            return is_new and candidate.score >= settings.mc_threshold
        return True

    def _make_room(self, newcomer: str) -> None:
        """Past their sizes, the archive and the panel each lose their most redundant member."""
        archive = self.archive
        if len(archive.snapshots) > self.settings.archive_size:
            archive.remove(most_redundant(archive, archive.snapshots))
        self.panel = [name for name in self.panel if name in archive] + [newcomer]
        if len(self.panel) > PANEL_SIZE:
            self.panel.remove(most_redundant(archive, self.panel))

    def _by_own_rule(self, kind: str, argument: object) -> Any:
        given = getattr(self.settings, kind)
        rule, title = self.rules.get(kind) or given, f"the {kind} rule {name_of(given)}"
        try:
            # An error in a rule that was named on the command line becomes one line of text.
            with running(title) if isinstance(given, str) else nullcontext():
                return rule(argument)
        except Exception as error:  # a script may stop its run with one, so it keeps its type
            error.add_note(f"It was raised by {title}")
            raise

    # Checkpoints.

    def to_tree(self) -> StateDict:
        return {"archive": self.archive.to_tree()} | {key: getattr(self, key) for key in _STATE}

    @classmethod
    def from_tree(
        cls,
        tree: StateDict,
        settings: LeagueSettings,
        seed: int,
        game: Game,
        network: Networks,
        own_players: Mapping[str, Player],
    ) -> "League":
        archive = Archive.from_tree(tree["archive"], network, game, own_players)
        return cls(settings, seed, archive, **{key: tree[key] for key in _STATE})

    def pack_opponent(self, player: Player) -> StateDict:
        """An opponent as data: its name, unless it has retired and is only finishing its games."""
        for name in self.archive:
            if player == grammar.as_player(self.archive[name], sample=True):
                return {"name": name}
        return grammar.player_to_tree(player)

    def unpack_opponent(self, tree: StateDict, network: Networks) -> Player:
        if "name" in tree:
            return grammar.as_player(self.archive[tree["name"]], sample=True)
        return grammar.player_from_tree(tree, network)


def _metrics(
    candidate: Candidate,
    estimate: dict[str, float],
    results: dict[str, Tally],
    more: dict[str, Any],
) -> dict[str, Any]:
    games = sum(tally.games for tally in results.values())
    metrics = {
        "candidate": candidate.name,
        "results": {opponent: list(tally) for opponent, tally in results.items()},
        "win_rate": sum(tally.wins for tally in results.values()) / games,
        "draw_rate": sum(tally.draws for tally in results.values()) / games,
        "loss_rate": sum(tally.losses for tally in results.values()) / games,
        "rating": estimate.pop("mu"),
        **estimate,
        "score": candidate.score,
        "profile": candidate.profile,
        "novelty": candidate.novelty,
        **more,
    }
    return {f"league/{key}": value for key, value in metrics.items() if value is not None}
