"""`tables` on boards other than Connect Four's, and the symmetries that it shares."""

import numpy as np
import pytest
import torch

from c4ppo import Agent, Config, export_agent, make_env, match, rollout, train, update_model
from c4ppo.agents.tables.grid import grid_of
from c4ppo.envs.make import game_of
from c4ppo.envs.samples import played_positions
from c4ppo.envs.symmetries import symmetries_of
from c4ppo.games.chance import random_legal_moves
from c4ppo.games.grid import cell_images
from c4ppo.games.lookahead.minimax import minimax_scores
from c4ppo.games.positions import Positions
from c4ppo.learning.objectives.tactics import Tactics
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import load_code
from tests.games.board.games import Breakthrough, Gomoku, Kalah, TicTacToe, Ultimate
from tests.helpers import ROOT

SLOW = pytest.mark.slow
WITH_POLICY = "tables(look_ahead=False)"


def scrambled(game, network):
    torch.manual_seed(0)
    agent = Agent(game, network)
    for weight in agent.parameters():
        torch.nn.init.normal_(weight, std=0.15)
    return agent


@pytest.mark.parametrize(
    ("game", "network"),
    [
        (TicTacToe, "tables"),
        ("othello", "tables"),
        pytest.param(Ultimate, "tables", marks=SLOW),
        pytest.param(Kalah, "tables", marks=SLOW),
        pytest.param(Ultimate, WITH_POLICY, marks=SLOW),
    ],
)
def test_kernels_give_the_outputs_and_the_gradients_of_the_torch_definition(game, network):
    agent, (obs, legal) = scrambled(game, network), played_positions(game_of(game))
    mixing = torch.randn(legal.shape) * legal

    def results(agent):
        prediction = agent.predict(obs, legal)
        total = (prediction.raw_logits * mixing).sum() + prediction.values.sum()
        gradients = torch.autograd.grad(total, list(agent.parameters()))
        return [
            each.double() for each in (prediction.log_probs * legal, prediction.values, *gradients)
        ]

    assert agent.network._runs_kernels()
    by_kernels = results(agent)
    assert not agent.double().network._runs_kernels()
    torch.testing.assert_close(by_kernels, results(agent), atol=2e-3, rtol=2e-3)


@SLOW
@pytest.mark.parametrize("game", [Ultimate, Kalah])
def test_looking_ahead_sees_each_child_as_the_network_sees_that_position(game):
    features, env = Agent(game, "tables").features, make_env(game, 16, seed=0, opening_moves=20)
    children = env.positions.children().positions
    obs = children.observe()[~children.over]
    found = features.families(features(env.observe()).numpy(), np.ones(16, bool))
    assert (
        features.grid.boards(env.game.planes_in(obs), obs[:, -1]).tolist()
        == found.children.tolist()
    )
    assert features.to_observations(features(obs)).equal(obs)


@pytest.mark.parametrize(
    ("game", "count"),
    [
        ("tic_tac_toe", 8),
        ("othello", 4),
        ("hex(board_size=5)", 2),
        ("go(board_size=5)", 8),
        ("mnk(m=4,n=5,k=3)", 4),
        ("gomoku(size=6)", 8),
        ("breakthrough", 1),
        (TicTacToe, 8),
    ],
)
def test_a_symmetric_position_gets_the_same_value_and_the_symmetric_policy(game, count):
    agent, (obs, legal) = scrambled(game, "tables"), played_positions(game_of(game), 16)
    symmetries, expected = symmetries_of(agent.game), agent.predict(obs, legal)
    assert len(symmetries) == count
    for planes, cells, moves in (map(list, symmetry) for symmetry in symmetries):
        boards = agent.game.planes_in(obs)[:, planes][..., cells].flatten(1)
        found = agent.predict(torch.cat([boards, obs[:, -2:]], 1), legal[:, moves])
        torch.testing.assert_close(found.values, expected.values, atol=1e-4, rtol=0)
        torch.testing.assert_close(
            found.log_probs.exp(), expected.log_probs.exp()[:, moves], atol=1e-3, rtol=0
        )


@SLOW
@pytest.mark.parametrize(("game", "kind"), [(Ultimate, "True"), (Gomoku, "'wins'")])
def test_the_default_network_of_a_board_game_takes_every_win_in_one(game, kind):
    agent, env, chances = scrambled(game, None), make_env(game, 32, seed=0), 0
    assert agent.network_name == f"tables(look_ahead={kind})"
    while not env.over.all():
        running = env.positions.select((~env.over).nonzero()[:, 0])
        wins = minimax_scores(running, 1) >= 1
        moves = agent.top_moves(agent.compute_features(running.observe()), running.legal())
        assert wins.gather(1, moves[:, None])[:, 0].equal(wins.any(1))
        chances += int(wins.any(1).sum())
        env.step(random_legal_moves(env.legal(), env.generator))
    assert chances > 20


@SLOW
def test_the_seats_share_their_tables_in_othello_alone():
    agent = scrambled(f"{ROOT}/examples/othello.py:Othello", None)
    obs, legal = played_positions(agent.game, 16)
    swapped = torch.cat([obs[:, 64:128], obs[:, :64], obs[:, -2:].flip(1)], 1)
    torch.testing.assert_close(
        agent.predict(swapped, legal)[:2], agent.predict(obs, legal)[:2], atol=1e-3, rtol=0
    )
    assert not any(game_of(game).board.seats_play_alike for game in (TicTacToe, Breakthrough))


def test_a_mirror_swaps_left_and_right():
    assert cell_images(1, 2, 3).tolist() == [2, 1, 0, 5, 4, 3]


def test_a_batched_game_declares_symmetries_and_a_false_one_is_refused():
    popout = load_code(f"{ROOT}/examples/popout.py:PopOut")
    assert len(symmetries_of(game_of(type("Mirrored", (popout,), {"symmetries": "mirror"})))) == 2
    with pytest.raises(InputError, match="symmetries is half-turn, but the image of a trial game"):
        game_of(type("Turned", (popout,), {"symmetries": "half-turn"}))
    with pytest.raises(InputError, match="the board is 6 by 7"):
        game_of(type("Square", (popout,), {"symmetries": "square"}))


def test_planes_that_never_overlap_are_one_layer():
    assert [layer.states for layer in grid_of(game_of("go(board_size=5)")).layers] == [3, 2]


@pytest.mark.parametrize(
    ("game", "network", "cause"),
    [
        ("mancala", "tables", "reads a grid"),
        ("othello", "tables(look_ahead=True)", "only in a BoardGame"),
    ],
)
def test_a_game_that_it_cannot_read_is_refused(game, network, cause):
    with pytest.raises(InputError, match=cause):
        Agent(game, network)


@pytest.mark.parametrize("network", ["tables", WITH_POLICY, "tables(look_ahead='wins')"])
def test_its_file_opens_without_the_rules(network):
    agent, (obs, legal) = scrambled(TicTacToe, network), played_positions(game_of(TicTacToe))
    agent.save("agent.safetensors")
    (loaded := Agent.load("agent.safetensors")).check_plays(agent.game)
    assert loaded.predict(obs, legal).log_probs.equal(agent.predict(obs, legal).log_probs)


@pytest.mark.parametrize("game", [TicTacToe, "tic_tac_toe"])
def test_tactics_teach_the_wins_and_the_blocks_of_any_game(game, monkeypatch):
    monkeypatch.setattr("c4ppo.learning.objectives.tactics._MOVES_FOR_A_ROW", 1000)
    agent, env = Agent(game, "mlp-small"), make_env(game, 64, seed=0)
    data = rollout(env, agent, with_moves=True)
    sensible = Tactics(1, agent.game, data).prepare(data, agent)["sensible"]
    scores = minimax_scores(Positions.of(env.positions.simulator, data.moves), 2).sign()
    scores = scores.masked_fill(~data.action_masks, -2)
    assert sensible.equal(scores == scores.amax(1, keepdim=True))
    optimizer = torch.optim.Adam(agent.parameters(), 0.01)
    losses = [update_model(agent, optimizer, data, tactics_coef=5).tactics_loss for _ in range(6)]
    assert losses[-1] < losses[0] / 2


@SLOW
def test_a_policy_head_learns_a_game_of_openspiels():
    settings = {"network": "tables", "num_envs": 128, "n_eval_matches": 2, "threads": 1}
    run = train(Config(env_id="hex(board_size=4)", total_timesteps=40_000, **settings))
    assert match(run, "random", 200, opening_moves=0).score > 0.93


@SLOW
@pytest.mark.parametrize("game", ["hex(board_size=5)", "go(board_size=5)"])
def test_a_policy_head_is_exported_to_onnx(game):
    import onnxruntime

    agent, (obs, legal) = scrambled(game, None), played_positions(game_of(game), 5)
    session = onnxruntime.InferenceSession(export_agent(agent, "agent.onnx"))
    logits, _ = session.run(None, {"obs": obs.numpy(), "action_mask": legal.numpy()})
    assert np.allclose(np.exp(logits), agent.infer(agent.features(obs), legal)[0].exp(), atol=1e-3)
