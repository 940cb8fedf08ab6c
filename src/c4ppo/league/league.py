"""The league of one training run: it picks opponents, rates the learner and keeps the archive.

The learner is the agent that is being trained, and a snapshot is a frozen copy of it. The archive
holds the snapshots and some fixed players, with their results against each other and their ratings.
Every so often the league reviews the learner: it plays rating matches, a rule of admission decides
whether it stays in the archive as a snapshot, and matchmaking draws its next opponents.
"""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import torch

from c4ppo.agents.agent import Agent
from c4ppo.agents.own_networks import Networks
from c4ppo.agents.players import grammar
from c4ppo.agents.players.baselines import baselines_of
from c4ppo.agents.players.lineup import Lineup
from c4ppo.agents.players.player import Player
from c4ppo.agents.players.simple import NetworkPlayer
from c4ppo.games.game import Game
from c4ppo.league.admission import Candidate, most_redundant
from c4ppo.league.archive import Archive
from c4ppo.league.ladder import give_first_ratings
from c4ppo.league.matchmaking import MATCHMAKERS, Standings
from c4ppo.league.profiles import PANEL_SIZE, Outcomes, measure_profiles, novelty
from c4ppo.league.scheduling import most_informative_opponents, uncertain_pairing
from c4ppo.league.settings import LeagueSettings
from c4ppo.ratings.payoffs import Tally
from c4ppo.ratings.rating import OpenSkillRating
from c4ppo.support.own_code import is_code, name_of, running
from c4ppo.support.seeding import derive_seed, globally_seeded, seeded
from c4ppo.support.storage import StateDict

_CHECKPOINTED_FIELDS = ("reviews", "learner_scores", "panel", "profiles", "own_weights")


def snapshot_name(global_step: int) -> str:
    return f"step-{global_step}"


def snapshot_step(name: str) -> int | None:
    """The N of `step-N`: how many moves that snapshot trained on. `None` for any other name."""
    prefix, _, step = name.partition("-")
    return int(step) if prefix == "step" and step.isdecimal() else None


@dataclass
class League:
    """The training loop calls `lineup` before each rollout, and `review` whenever it `is_due`."""

    result_is_mixture: ClassVar[bool] = False
    """Whether the run's name stands for the archive's mixture, and not for its last network."""

    settings: LeagueSettings
    seed: int
    archive: Archive
    reviews: int = 0
    """How many reviews there have been. Each is seeded from `seed` and this number."""
    learner_scores: dict[str, float] = field(default_factory=dict)
    """The learner's score against each snapshot at the last review, from 0 (all lost) to 1."""
    panel: list[str] = field(default_factory=list)
    """The opponents that all snapshots play, so that their results can be compared for novelty."""
    profiles: Outcomes = field(default_factory=dict)
    """Each snapshot's results against that panel."""
    rules: dict[str, Any] = field(default_factory=dict)
    """The user's own `matchmaking` and `admission` functions, if there are any."""
    own_weights: list[float] | None = None
    """What that `matchmaking` has said since the last review. Asking again may change its state."""
    _rivals: Lineup | None = field(default=None, init=False)

    @classmethod
    def empty(cls, game: Game, settings: LeagueSettings, seed: int) -> Self:
        scale = settings.mu, settings.anchor_mu, settings.sigma
        return cls(settings, seed, Archive(game, OpenSkillRating(*scale, settings.rating_method)))

    def admit_founders(self, agent: Agent, fixed: Mapping[str, Player]) -> None:
        """Let the first agent play the fixed players, and rate them all.

        `fixed` are the players that the settings name. The game adds its baselines, such as
        `greedy`. One player, the anchor, has a fixed rating, and all others are relative to it.
        """
        settings, archive, first = self.settings, self.archive, snapshot_name(0)
        anchor = first if settings.anchor == "initial" else "random"
        baselines = {name: grammar.built_in_player(name) for name in baselines_of(agent.game)}
        members: dict[str, Agent | Player] = {**fixed, **baselines, first: agent}
        for name, policy in members.items():
            archive.add(name, policy, mu=settings.anchor_mu if name == anchor else None)
        archive.rating.set_anchor(anchor)

        games, first_seed = 2 * settings.n_eval_matches, derive_seed(self.seed, "founding")
        give_first_ratings(archive, first, games, first_seed)
        # Playing now also shows at once if a fixed player can't play this game.
        pairings = [(name, first) for name in fixed if name not in baselines]
        archive.play(pairings, games, seed=first_seed)
        self.panel = ["random", first]

    # Picking opponents.

    def lineup(self) -> Lineup:
        """The learner's opponents, each with its share of the games. `None` is self-play."""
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
        """The rivals' networks. With `novelty_coef`, the loss rewards differing from them."""
        return [rival.agent for rival in self.rivals().players if isinstance(rival, NetworkPlayer)]

    def _matchmaking_weights(self) -> Any:
        names, rule = self.archive.snapshots, self.settings.matchmaking
        if rule == "nash":
            return self.archive.nash_weights()
        learner_scores = torch.tensor([self.learner_scores.get(name, 0.5) for name in names])
        scores, _ = self.archive.rating.score_matrix(names)
        standings = Standings(names, learner_scores, scores)
        if not is_code(rule):
            return MATCHMAKERS[str(rule)](standings)
        if self.own_weights is None:
            with globally_seeded(derive_seed(self.seed, "matchmaking", self.reviews)):
                weights = self._call_own_rule("matchmaking", standings)
            self.own_weights = torch.as_tensor(weights, dtype=torch.float64).tolist()
        return self.own_weights

    # Rating the learner.

    def is_due(self, update: int) -> bool:
        """Whether a review follows this update.

        There is one every `league_interval` updates. The learner improves fastest at the start, so
        the last three powers of two before the first interval get one too.
        """
        interval = self.settings.league_interval
        is_power_of_two = update.bit_count() == 1
        return update % interval == 0 or (interval / 8 <= update < interval and is_power_of_two)

    def review(self, agent: Agent, global_step: int, *, is_last: bool = False) -> dict[str, Any]:
        """Rate the learner, and keep a snapshot of it if it is admitted. Returns the metrics.

        Only the league of PSRO, in `psro.py`, treats a run's last review differently.
        """
        name = snapshot_name(global_step)
        results = self._add_and_play_matches(name, agent)
        candidate = self._as_candidate(name, agent)
        estimate = self.archive.rating.estimates[name]
        admitted = self._admits(candidate)
        if admitted:
            self._make_room(name)
        else:
            self.archive.remove(name, keep_evidence=False)
        self.reviews += 1
        self._rivals = self.own_weights = None  # so that new ones are drawn
        outcome = {"admitted": admitted, "size": len(self.archive.snapshots)}
        return _metrics(candidate, estimate._asdict(), results, outcome)

    def _add_and_play_matches(self, name: str, agent: Agent) -> dict[str, Tally]:
        """Add the learner to the archive, play its rating matches, and return their results."""
        archive, seed = self.archive, derive_seed(self.seed, "review", self.reviews)
        generator = seeded(derive_seed(seed))
        first_guess, opponents = self._first_guess_and_opponents(generator)
        # One more match, between two older policies, keeps their ratings improving too.
        older_pair = uncertain_pairing(archive.rating, archive.playable, generator)

        archive.add(name, agent, mu=first_guess)
        pairings = [*((name, opponent) for opponent in opponents), older_pair]
        results = archive.play(pairings, 2 * self.settings.n_eval_matches, seed=seed)
        return dict(zip(opponents, results[:-1], strict=True))

    def _first_guess_and_opponents(self, generator: torch.Generator) -> tuple[float, list[str]]:
        """The rating that the learner starts from, and the players against which it is rated.

        It is probably about as strong as the newest snapshot. So it starts from that one's rating,
        and plays that one and others that are rated near it.
        """
        archive, newest = self.archive, self.archive.snapshots[-1]
        count = self.settings.rating_opponents - 1
        others = most_informative_opponents(
            archive.rating, newest, archive.playable, count, generator
        )
        return archive.rating.ratings[newest].mu, [newest, *others]

    def _as_candidate(self, name: str, agent: Agent) -> Candidate:
        """Gather the facts about the learner that a rule of admission decides by."""
        names = self.archive.snapshots
        all_scores, _ = self.archive.rating.score_matrix(names)
        scores = all_scores[-1, :-1]  # the learner is the last snapshot, so this is its row
        self.learner_scores = dict(zip(names[:-1], scores.tolist(), strict=True))
        needs_novelty = self.settings.admission not in ("interval", "win-rate")
        learner_novelty = self._measure_novelty() if needs_novelty else None
        return Candidate(
            name,
            rating=self.archive.rating.ratings[name].mu,
            score=float(scores.mean()),
            score_against_newest=float(scores[-1]),
            profile=self.profiles[name] if needs_novelty else None,
            novelty=learner_novelty,
            agent=agent.frozen(),
        )

    def _measure_novelty(self) -> float:
        """How much the learner's results against the panel differ from the nearest snapshot's."""
        names, seed = self.archive.snapshots, derive_seed(self.seed, "profiles")
        self.profiles = measure_profiles(self.archive, names, self.panel, self.profiles, seed)
        table = torch.tensor([list(self.profiles[name].values()) for name in names])
        return float(novelty(table[-1], table[:-1], self.settings.novelty_neighbours))

    def _admits(self, candidate: Candidate) -> bool:
        settings = self.settings
        if is_code(settings.admission):
            return bool(self._call_own_rule("admission", candidate))
        if settings.admission == "win-rate":
            return candidate.score_against_newest >= settings.win_rate_threshold
        if settings.admission == "novelty":
            is_new = (candidate.novelty or 0) >= settings.novelty_threshold
            return is_new and candidate.score >= settings.mc_threshold
        return True

    def _make_room(self, newcomer: str) -> None:
        """Add the newcomer to the panel. If that or the archive is too large, drop one member."""
        archive = self.archive
        if len(archive.snapshots) > self.settings.archive_size:
            archive.remove(most_redundant(archive, archive.snapshots))
        self.panel = [name for name in self.panel if name in archive] + [newcomer]
        if len(self.panel) > PANEL_SIZE:
            self.panel.remove(most_redundant(archive, self.panel))

    def _call_own_rule(self, kind: str, argument: object) -> Any:
        """Call the user's `matchmaking` or `admission` function, and name it in any error."""
        given = getattr(self.settings, kind)
        rule, title = self.rules.get(kind) or given, f"the {kind} rule {name_of(given)}"
        try:
            # An error in a rule that was named on the command line becomes one line of text.
            with running(title) if isinstance(given, str) else nullcontext():
                return rule(argument)
        except Exception as error:  # it keeps its type, since the user's script may catch it
            error.add_note(f"It was raised by {title}")
            raise

    # Checkpoints.

    def to_tree(self) -> StateDict:
        return {"archive": self.archive.to_tree()} | {
            key: getattr(self, key) for key in _CHECKPOINTED_FIELDS
        }

    def load_tree(self, tree: StateDict, network: Networks, players: Mapping[str, Player]) -> None:
        self.archive.load_tree(tree["archive"], network, players)
        vars(self).update({key: tree[key] for key in _CHECKPOINTED_FIELDS}, _rivals=None)

    def pack_opponent(self, player: Player) -> StateDict:
        """An opponent of a running game, for a checkpoint.

        Its name is enough, unless it has left the archive since that game began.
        """
        for name in self.archive:
            if player in (members := self._as_opponents(name)):
                return {"name": name, "member": members.index(player)}
        return grammar.player_to_tree(player)

    def unpack_opponent(self, tree: StateDict, network: Networks) -> Player:
        if "name" in tree:
            return self._as_opponents(tree["name"])[tree.get("member", 0)]
        return grammar.player_from_tree(tree, network)

    def _as_opponents(self, name: str) -> list[Player]:
        """An archived policy as a rollout seats it: one player, or the members of a mixture."""
        return Lineup([self.archive[name]]).players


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
