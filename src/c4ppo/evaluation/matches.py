"""Paired matches: every random opening, or deal, is played twice, with the seats swapped."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from c4ppo.agents.players.grammar import PlayerLike, agents_of, as_player, label_of
from c4ppo.agents.players.mixture import draw_members, members_of
from c4ppo.agents.players.openspiel_policy import OpenSpielPlayer
from c4ppo.agents.players.player import Bot, Player, ask_each, uniform_over
from c4ppo.collect import distribution
from c4ppo.collect.stepping import Table, play_games
from c4ppo.envs.env import Env
from c4ppo.envs.make import GameLike, game_for_weights, game_of, make_env
from c4ppo.envs.openings import random_openings
from c4ppo.envs.turn import Turn
from c4ppo.envs.views import views_of
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.ratings.payoffs import Tally
from c4ppo.support.errors import InputError
from c4ppo.support.intervals import mean_interval
from c4ppo.support.progress import Progress
from c4ppo.support.seeding import derive_seed
from c4ppo.support.settings import whole
from c4ppo.support.tables import Readable, percent, span, table

MAX_GAMES = 1_000_000
_PAIRS_AT_ONCE = 2048


class Games(NamedTuple):
    """Finished games. Rows `2i` and `2i + 1` are a pair, with side A first and then second."""

    moves: Tensor
    """(games, any), padded with -1."""
    probabilities: Tensor
    """Of each move, as it was chosen; NaN where its player did not tell."""
    opening_lengths: Tensor
    results: Tensor
    """Side A's: +1, 0 or -1."""
    payoffs: Tensor
    """Side A's, in the game's own units."""
    seeds: Tensor
    """Of their chance events."""

    @property
    def shares(self) -> Tensor:
        """The payoffs, in units of their mean size in a decided game. Ratings go by these."""
        return self.payoffs / self.payoffs[self.payoffs != 0].abs().mean().nan_to_num(1)

    @property
    def independent_share(self) -> float:
        """The share of the pairs that count as samples of their own: all of them, or just one.

        Pairs are independent wherever chance has a hand in them: in the opening, in the deal or in
        a player's moves. Equal games are then evidence like any others. Without chance, every pair
        only replays the first.
        """
        pairs = self.moves.view(len(self.moves) // 2, -1)
        pairs_differ = (pairs != pairs[0]).any() or (self.seeds != self.seeds[0]).any()
        a_move_was_drawn = (self.probabilities[self.moves != NO_MOVE] < 1).any()
        return 1.0 if pairs_differ or a_move_was_drawn else 1 / len(pairs)

    def payoff_margin(self, game: Game, independent: float) -> float:
        """Half of the mean payoff's 95% interval, if that share of the pairs count as samples."""
        by_pair = self.payoffs.view(-1, 2).mean(1)
        largest = float(by_pair.abs().max()) or game.payoff_scale
        low, high = mean_interval((by_pair / largest + 1) / 2, distinct=independent)
        return (high - low) * largest


@dataclass(frozen=True)
class MatchResult(Readable):
    """The result of a match, from side A."""

    wins: int
    """The games that side A won."""
    draws: int
    """Those that neither side won."""
    losses: int
    """Those that side B won."""
    score: float
    """In 0..1. A draw counts as half a win."""
    interval: tuple[float, float]
    """95%, with each pair of games as one sample. Replays of one fixed pair do not narrow it."""
    distinct_games: int
    """Two games with different seeds for their chance events count as distinct."""
    opening_moves: int
    """How many random moves started each pair. An opening stops short of ending the game."""
    mean_payoff: float
    """A's, in the game's own units. Where games differ in worth, go by this and not by `score`."""
    payoff_margin: float
    """Half of its 95% interval."""
    as_first: Tally
    """The wins, draws and losses in the games that side A began."""
    as_second: Tally
    """The same in those that side B began."""
    game: Game = field(repr=False)
    games: Games = field(repr=False)
    """Each game's `moves`, their `probabilities`, its `opening_lengths` and its `results`."""

    @cached_property
    def has_payoffs(self) -> bool:
        """Whether games can differ in worth."""
        return self.game.payoff_scale != 1 or bool((self.games.payoffs.abs() > 1 + 1e-4).any())

    @property
    def lower_bound(self) -> float:
        """B's exploitability is at least this, since a best response wins no less than A does."""
        # Every pair is a fair sample of A's payoff from the start, even if all are the same.
        return max(0.0, self.mean_payoff - self.games.payoff_margin(self.game, independent=1))

    def to_json(self) -> dict[str, Any]:
        totals: tuple[str, ...] = ("wins", "draws", "losses", "score", "interval", "distinct_games")
        totals += ("opening_moves",)
        totals += ("mean_payoff", "payoff_margin") * self.has_payoffs
        by_seat = {"first": self.as_first._asdict(), "second": self.as_second._asdict()}
        return {key: getattr(self, key) for key in totals} | {"by_seat": by_seat}

    def describe(self, a: str, b: str) -> str:
        both = Tally(self.wins, self.draws, self.losses)
        seats = {"moving first": self.as_first, "moving second": self.as_second, "in all": both}
        rows = [(seat, *tally, percent(tally.score)) for seat, tally in seats.items()]
        payoff = f"{a} makes {self.mean_payoff:+.3f} +/- {self.payoff_margin:.3f} a game.\n"
        return (
            payoff * self.has_payoffs
            + f"{a} scores {percent(self.score)} against {b} (95%: {span(self.interval)})\n\n"
            + table([("", "won", "drawn", "lost", "score"), *rows])
            + f"\n\n{self._describe_variety()}"
        )

    def way_to_vary(self) -> str:
        """What to do where every pair has only replayed the first. Empty in any other match."""
        if self.games.independent_share == 1:
            return ""
        opening = f"add --opening-moves {max(1, min(4, self.game.max_moves // 4))}"
        cure = opening if self.game.allows_openings else "play sample:PLAYER"
        return f"Every pair only replayed the first. To vary the games, {cure}."

    def _describe_variety(self) -> str:
        variety = f"{self.distinct_games:,} of the {len(self.games.moves):,} games are distinct."
        if self.game.has_chance:  # its outcomes are not recorded, so equal games can't be counted
            variety = "Each pair of games had chance events of its own."
        if not self.opening_moves:
            return f"{variety} They started with no random moves.\n{self.way_to_vary()}".strip()
        moves = "move" if self.opening_moves == 1 else "moves"
        return f"{variety} Each pair started with {self.opening_moves} random {moves}."

    def __str__(self) -> str:
        return self.describe("A", "B")


def match(
    a: PlayerLike,
    b: PlayerLike,
    games: int = 1000,
    *,
    env_id: "GameLike | None" = None,
    opening_moves: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> MatchResult:
    """Play A against B. An agent plays its top move, or samples where something is hidden.

    Args:
        a: An agent, a name such as `minimax:4` or a run folder, or a function of your own.
        b: The same.
        games: An even number, since games come in pairs.
        env_id: As for `make_env`. By default the networks' game, or else `c4`.
        opening_moves: How many random moves start each pair. By default 4 in `c4`, and none in
            a game of your own.
        seed: Fixes the openings and the players' draws.
        progress: Called with the number of games that have just ended.
    """
    games = check_games(games)
    players = [as_player(a), as_player(b)]
    game = game_between(players, env_id)
    opening_moves = match_opening_moves(game, opening_moves)
    parts = []
    for start in range(0, games // 2, _PAIRS_AT_ONCE):
        pairs, part_seed = min(_PAIRS_AT_ONCE, games // 2 - start), derive_seed(seed, start)
        parts += play_pairings(
            game, [(players[0], players[1])], pairs, opening_moves, part_seed, progress
        )
    played = Games(*(torch.cat(columns) for columns in zip(*parts, strict=True)))
    tally = Tally.of(played.results)
    each = zip(played.moves.numpy(), played.seeds.tolist(), strict=True)
    distinct = len({(moves.tobytes(), seed) for moves, seed in each})
    independent = played.independent_share
    return MatchResult(
        *tally,
        score=tally.score,
        interval=mean_interval((played.results.view(-1, 2).mean(1) + 1) / 2, distinct=independent),
        distinct_games=distinct,
        opening_moves=opening_moves,
        mean_payoff=float(played.payoffs.double().mean()),
        payoff_margin=played.payoff_margin(game, independent),
        as_first=Tally.of(played.results[0::2]),
        as_second=Tally.of(played.results[1::2]),
        game=game,
        games=played,
    )


def check_games(games: int, most: int = MAX_GAMES) -> int:
    games = whole("games", games)
    if games % 2 or not 2 <= games <= most:
        raise InputError(
            f"games come in pairs: give an even number from 2 to {most:,}, not {games}"
        )
    return games


def game_between(players: Sequence[Player], env_id: "GameLike | None") -> Game:
    """`env_id`, or else the game of the players' networks, or else `c4`."""
    trained_on = [agent.game for player in players for agent in agents_of(player)]
    return game_for_weights(game_of(env_id or game_of_players(players)), *trained_on)


def game_of_players(players: Sequence[Player]) -> Game:
    """The game that the players' networks or OpenSpiel policies are for, or else `c4`."""
    games = [agent.game for player in players for agent in agents_of(player)]
    members = [member for player in players for member in members_of(player)[0]]
    games = games or [m.game for m in members if isinstance(m, OpenSpielPlayer) and m.game]
    factories = [game.factory for game in games if game.factory]
    if len(set(games)) > 1 or any(factory != factories[0] for factory in factories):
        names = " and ".join(sorted({game.name for game in games}))
        raise InputError(f"the players' weights are for different games: {names}")
    return max(games, key=lambda game: game.factory is not None, default=game_of("c4"))


def match_opening_moves(game: Game, asked: int | None) -> int:
    """How many random moves start a pair. The default varies the games, and decides few."""
    if asked is None:
        # Random moves could skip what a user's game is about, so it gets none unless they ask.
        has_openings = game.allows_openings and not game.own_rules
        return min(4, game.max_moves // 4) if has_openings else 0
    if asked and not game.allows_openings:
        raise InputError(f"{game.name} can't start with random moves: leave out opening_moves")
    asked = whole("opening_moves", asked)
    if asked >= game.max_moves:
        raise InputError(f"opening_moves must be from 0 to {game.max_moves - 1}, not {asked}")
    return asked


def play_pairings(
    game: Game,
    pairings: Sequence[tuple[Player, Player]],
    pairs: int,
    opening_moves: int | None,
    seed: int,
    progress: Progress | None = None,
) -> list[Games]:
    """Play several matches at once, each from the same `pairs` openings."""
    env = make_env(game, 2 * pairs * len(pairings), seed=seed)
    openings = _deal(env, pairs, opening_moves)
    players: list[Player] = []
    for player in (player for pairing in pairings for player in pairing):
        if player not in players:
            players.append(player)
    sides = torch.tensor([[players.index(player) for player in pairing] for pairing in pairings])
    played = _play_pairs(env, players, sides.repeat_interleave(pairs, 0), openings, progress)
    return [Games(*part) for part in zip(*(c.split(2 * pairs) for c in played), strict=True)]


def payoffs_of_pairs(game: Game, players: list[Player], sides: Tensor, seed: int) -> Tensor:
    """Side A's mean payoff in pairs of games from the start, of which each has its own deal.

    Args:
        game: What they play.
        players: All who take part.
        sides: For each pair, its sides A and B as indices into `players`, (pairs, 2).
        seed: Fixes the deals and the players' draws.
    """
    # The smaller a game is, the more of its time goes into starting each batch.
    payoffs, at_once = [], _PAIRS_AT_ONCE * (4 if views_of(game) else 1)
    for number, part in enumerate(sides.split(at_once)):
        env = make_env(game, 2 * len(part), seed=derive_seed(seed, number))
        played = _play_pairs(env, players, part, _deal(env, len(part), 0), None)
        payoffs.append(played.payoffs.view(-1, 2).mean(1))
    return torch.cat(payoffs)


def _deal(env: Env, pairs: int, opening_moves: int | None) -> Tensor:
    """Draw the openings and the chance of so many pairs, and repeat them over all the boards."""
    length, repeats = match_opening_moves(env.game, opening_moves), env.num_envs // (2 * pairs)
    scratch = env.positions.simulator
    openings = random_openings(scratch, torch.full((pairs,), length), length, env.generator)
    if env.game.has_chance:
        env.reset(seeds=env.new_seeds()[:pairs].repeat_interleave(2).repeat(repeats))
    return openings.repeat_interleave(2, 0).repeat(repeats, 1)


def _play_pairs(
    env: Env, players: list[Player], sides: Tensor, openings: Tensor, progress: Progress | None
) -> Games:
    """Two games for each row of `sides`, which indexes `players`: one with either side first."""
    seated = torch.stack([sides, sides.flip(1)], 1).flatten(0, 1)
    players, seated = draw_members(players, seated, env.generator)
    if any(isinstance(player, Bot) for player in players):
        outcome = _play_out_in_parts(env, players, seated, openings, progress)
    else:
        outcome = _play_out(env, players, seated, openings, progress)
    moves, probabilities, payoffs = outcome
    payoffs[1::2] *= -1
    lengths = (openings != NO_MOVE).sum(1)
    return Games(moves, probabilities, lengths, payoffs.sign(), payoffs, env.seeds)


def _play_out_in_parts(
    env: Env, players: list[Player], seated: Tensor, openings: Tensor, progress: Progress | None
) -> tuple[Tensor, ...]:
    parts = []
    size = min(getattr(player, "games_at_once", env.num_envs) for player in players)
    for rows in torch.arange(env.num_envs).split(size):
        seed = int(torch.randint(2**62, (), generator=env.generator))
        few = make_env(env.game, len(rows), seed=seed)
        parts.append(_play_out(few, players, seated[rows], openings[rows], progress))
    return tuple(map(torch.cat, zip(*parts, strict=True)))


def _play_out(
    env: Env, players: list[Player], seated: Tensor, openings: Tensor, progress: Progress | None
) -> tuple[Tensor, ...]:
    """The moves, their probabilities and the payoffs of seat 0. `seated` indexes `players`."""
    planned = F.pad(openings, (0, env.moves.shape[1] - openings.shape[1]), value=NO_MOVE)

    def decide(turn: Turn) -> Table:
        actions = distribution.pick(planned, env.length)
        probabilities = uniform_over(env.legal()).amax(1).float()  # right for an opening
        resigns, is_free = torch.zeros_like(env.over), actions == NO_MOVE
        if len(rows := (~env.over & is_free).nonzero()[:, 0]):
            if len(rows) < len(turn):  # the others are still in their openings
                turn = turn.select(is_free[~env.over].nonzero()[:, 0])
            policy, told = ask_each(dict(enumerate(players)), seated[rows, env.seat[rows]], turn)
            resigns[rows] = ~policy.any(1)
            policy += resigns[rows, None] * turn.action_mask  # a move that is never made
            actions[rows] = distribution.sample(policy, env.generator)
            if len(illegal := rows[~distribution.pick(turn.action_mask, actions[rows])]):
                culprit = label_of(players[seated[illegal[0], env.seat[illegal[0]]]])
                raise InputError(f"{culprit} chose the illegal action {int(actions[illegal[0]])}")
            probabilities[rows] = distribution.pick(policy, actions[rows]).where(told, torch.nan)
        return {"actions": actions, "probabilities": probabilities, "resigns": resigns}

    record = play_games(env, decide, progress, env.turn_of_running_games)
    unplayed = env.moves.shape[1] - len(record["actions"])
    probabilities = F.pad(record["probabilities"].T, (0, unplayed), value=torch.nan)
    return env.moves.short(), probabilities, env.totals
