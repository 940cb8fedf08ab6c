"""A user's `BatchedGame`: the examples' rules, what it is promised, and its mistakes."""

import random

import pyspiel
import pytest
import torch

from c4ppo import Agent, load_player, make_env, rollout, with_search
from c4ppo.agents.players.choosers import chooser_of
from c4ppo.envs import notation
from c4ppo.envs.make import game_of
from c4ppo.envs.simulators import simulator_of
from c4ppo.evaluation.best_response import half_nash_conv
from c4ppo.evaluation.solving import new_walk
from c4ppo.games.chance import random_legal_moves
from c4ppo.games.positions import Positions
from c4ppo.support.errors import InputError
from examples.kuhn_poker import KuhnPoker
from examples.popout import PopOut
from examples.tic_tac_toe import TicTacToe
from tests.games.small_games import Bet, Coins
from tests.helpers import leftmost


def test_tic_tac_toe_is_openspiels():
    ours, theirs = (make_env(game, 300, seed=0) for game in (TicTacToe, "tic_tac_toe"))
    while not ours.over.all():
        assert ours.legal()[~ours.over].equal(theirs.legal()[~theirs.over])
        actions = random_legal_moves(ours.legal(), ours.generator)
        assert all(map(torch.equal, ours.step(actions), theirs.step(actions)))
        noughts_and_crosses = ours.observe(torch.ones_like(actions))[:, :18]
        assert noughts_and_crosses.equal(theirs.observe()[:, 9:27])
    assert ours.totals.unique().tolist() == [-1, 0, 1]


def test_kuhn_poker_is_openspiels_in_its_whole_tree():
    views = {}

    def compare(position, state):
        assert (position.over, position.paid) == (state.is_terminal(), state.returns()[0])
        if state.is_player_node():
            assert position.seat == state.current_player()
            view = tuple(position.observe()[0].tolist())
            assert views.setdefault(state.information_state_string(), view) == view
        _, actions, probabilities, children = position.children()
        assert actions.tolist() == state.legal_actions()
        if state.is_chance_node():
            assert probabilities.tolist() == pytest.approx([p for _, p in state.chance_outcomes()])
        for row, action in enumerate(actions.tolist()):
            compare(children.select(torch.tensor([row])), state.child(action))

    start = Positions.start(simulator_of(game_of(KuhnPoker)), 1)
    compare(start, pyspiel.load_game("kuhn_poker").new_initial_state())
    assert len(views) == len(set(views.values())) == 12


def has_line(columns, seat):
    cells = {(c, r) for c, column in enumerate(columns) for r, s in enumerate(column) if s == seat}
    steps = (0, 1), (1, 0), (1, 1), (1, -1)
    lines = ({(c + n * x, r + n * y) for n in range(4)} for c, r in cells for x, y in steps)
    return any(line <= cells for line in lines)


def popout_moves(columns, seat):
    drops = [c for c, column in enumerate(columns) if len(column) < 6]
    return drops + [7 + c for c, column in enumerate(columns) if column[:1] == [seat]]


def test_popout_is_the_game_on_lists_of_stones():
    env, choose = make_env(PopOut, 200), random.Random(0).choices
    boards, endings = [[[] for _ in range(7)] for _ in range(200)], set()
    for ply in range(PopOut.max_moves):
        seat, actions, wanted = ply % 2, torch.zeros(200, dtype=torch.long), torch.zeros(200, 2)
        running, legal = (~env.over).nonzero()[:, 0].tolist(), env.legal()
        for game in running:
            columns, moves = boards[game], popout_moves(boards[game], seat)
            assert legal[game].nonzero()[:, 0].tolist() == moves
            [move] = choose(moves, [1 if move < 7 else 0.5 + game % 3 for move in moves])
            columns[move].append(seat) if move < 7 else columns[move - 7].pop(0)
            result = 1 if has_line(columns, seat) else -has_line(columns, 1 - seat)
            is_over = bool(result) or ply == 99 or not popout_moves(columns, 1 - seat)
            actions[game], wanted[game] = move, torch.tensor([result, is_over])
            endings |= {(result, move >= 7)} if is_over else set()
        assert torch.stack(env.step(actions), 1).equal(wanted)
        planes = env.observe(torch.zeros_like(actions))[:, :-2].view(200, 2, 6, 7)
        for game in running:
            stones = [[s, r, c] for c, col in enumerate(boards[game]) for r, s in enumerate(col)]
            assert planes[game].nonzero().tolist() == sorted(stones)
    assert {(1, False), (1, True), (-1, True), (0, False)} <= endings


def test_moves_with_and_without_names_are_read_as_they_are_written():
    game, history = game_of(PopOut), [0, 1, 7, 8, 2]
    assert notation.read_history(game, notation.writer_for(game)(history)) == history
    assert notation.read_history(game, "1 2 Pop 1 #9 3") == history


class Strict(TicTacToe):
    def step(self, state, actions):
        marks = state[0]
        lines = [
            marks,
            marks.mT,
            *(m.diagonal(0, 2, 3)[:, :, None] for m in (marks, marks.flip(3))),
        ]
        assert len(actions) and not torch.cat(lines, 2).all(3).any()
        assert actions.min() >= 0 and self.legal(state).gather(1, actions[:, None]).all()
        return super().step(state, actions)


class StrictPoker(KuhnPoker):
    def step(self, state, actions):
        story, is_dealt = state[0], self.seat(state) == -1
        assert not ((story[:, 4] >= 0) | (story[:, 3] == story[:, 2]) & (story[:, 3] >= 0)).any()
        assert (actions >= 0).all() and (actions < 2 + is_dealt).all()
        assert not (is_dealt & (actions == story[:, 0])).any()
        return super().step(state, actions)


@pytest.mark.parametrize("illegal_moves", ["mask", "skip", "forfeit"])
@pytest.mark.parametrize("game", [Strict, StrictPoker])
def test_games_are_stepped_only_with_legal_moves_and_while_they_run(game, illegal_moves):
    env = make_env(game, 16, seed=0, opening_moves=9, illegal_moves=illegal_moves)
    agent = Agent(env, "mlp-small")
    for steps in (12, None):
        assert rollout(env, agent, "greedy", num_steps=steps).ends_game.sum() >= 16
        seen = env.observe()
        env.load_state_dict(env.state_dict())
        assert env.observe().equal(seen)


def test_looking_ahead_steps_only_legal_moves_in_running_games():
    env = make_env(Strict, 8, seed=0, opening_moves=6)
    agent = Agent(env, "mlp-small")
    for opponent in ("minimax:3", "perfect", "mcts:20", with_search(agent, 20)):
        assert rollout(env, agent, opponent).ends_game.sum() == 8
    assert new_walk(env.game, 1).run(chooser_of(leftmost, env.game)).is_complete
    assert half_nash_conv(load_player("random"), game_of(StrictPoker)) == pytest.approx(11 / 24)


def test_instances_without_a_hash_keep_their_own_rules_and_their_named_tuples():
    for coins, totals in [((1, 4), 5), ((2, 4), -2)]:
        env = make_env(Coins(coins))
        for _ in coins:
            env.step(torch.tensor([0]))
        assert env.over and env.totals == totals


def test_chance_follows_the_declared_odds_and_each_games_seed():
    env, results = make_env(Bet(0.8), 4000), []
    for _ in range(2):
        env.reset(seeds=torch.arange(4000))
        results.append(env.step(torch.ones(4000, dtype=torch.long))[0])
    assert results[0].equal(results[1]) and results[0].mean() == pytest.approx(0.6, abs=0.05)


def altered(game, name, change):
    """The game, with a function of what one of its methods returns in place of that."""
    method = getattr(game, name)
    return type("Mine", (game,), {name: lambda self, *given: change(method(self, *given))})


def step_in_place(self, state, actions):
    after, payoffs, over = TicTacToe.step(self, state, actions)
    return (state[0].copy_(after[0]),), payoffs, over


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"num_actions": 0}, r"num_actions: .* greater than or equal to 1"),
        ({"num_actions": 10}, r"legal must return a tensor \(61, 10\)"),
        ({"max_moves": None}, r"max_moves: .* integer"),
        ({"max_moves": 10}, "legal has no move, though step has not ended the game, after the mov"),
        ({"hidden_information": "no"}, r"hidden_information: .* boolean"),
        ({"max_payoff": 0.5}, "step pays more than max_payoff"),
        ({"step": step_in_place}, "step changes its arguments in place"),
    ],
)
def test_a_wrong_declaration_is_named(attributes, cause):
    with pytest.raises(InputError, match=rf"^Mine\.{cause}"):
        make_env(type("Mine", (TicTacToe,), attributes))


@pytest.mark.parametrize(
    ("game", "method", "change", "cause"),
    [
        (TicTacToe, "init", lambda state: state[0], "must return a tuple of tensors"),
        (TicTacToe, "init", lambda state: (state[0][0],), "must return a tuple of tensors"),
        (TicTacToe, "init", lambda state: (torch.rand(state[0].shape) < 0.2,), "all alike"),
        (TicTacToe, "seat", lambda seat: 1 - seat, "must be 0 in a new game"),
        (TicTacToe, "seat", lambda seat: 2 * seat, "must be 0 or 1.* after the moves"),
        (TicTacToe, "seat", lambda seat: seat - 1, "must be 0 or 1.* at first"),
        (TicTacToe, "seat", lambda seat: seat.float(), "of torch.int64 .* not .*float32"),
        (TicTacToe, "legal", lambda legal: legal.long(), "of torch.bool"),
        (TicTacToe, "legal", lambda legal: legal.tolist(), "not list"),
        (TicTacToe, "legal", lambda legal: legal.squeeze(), "when it is alone"),
        (TicTacToe, "observe", lambda view: view + torch.rand(view.shape), "random numbers"),
        (TicTacToe, "observe", lambda view: view / 0, "not finite"),
        (TicTacToe, "observe", lambda view: view.flatten(), r"must return a tensor \(61, 1\)"),
        (TicTacToe, "step", lambda r: r[:2], "a state like init's, the payoffs and a mask"),
        (TicTacToe, "step", lambda r: ((r[0][0].long(),), *r[1:]), "in part 0 of its state"),
        (TicTacToe, "step", lambda r: (r[0], r[1][:, None], r[2]), "as its payoffs"),
        (TicTacToe, "step", lambda r: (r[0], r[1], r[1]), "as its third result"),
        (TicTacToe, "step", lambda r: (r[0], r[1] * torch.nan, r[2]), "or NaN"),
        (KuhnPoker, "chance", lambda odds: 2 * odds, "sum to 1"),
        (KuhnPoker, "chance", lambda odds: odds[0], "must return a tensor"),
    ],
)
def test_a_wrong_answer_is_named_with_its_method(game, method, change, cause):
    with pytest.raises(InputError, match=rf"^Mine\.{method}.*{cause}"):
        make_env(altered(game, method, change))


def test_a_game_of_nothing_but_chance_is_refused():
    class Lottery(Bet):
        def seat(self, state):
            return torch.full_like(state[0], -1)

        def step(self, state, actions):
            return state, 0 * actions, actions < 0

    with pytest.raises(InputError, match="never gives a player a move"):
        make_env(Lottery)
