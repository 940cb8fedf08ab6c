import pytest
import torch

from c4ppo import Agent, Config, make_env, rollout
from c4ppo.games.connect import batches
from c4ppo.games.connect.notation import pad_moves, read_moves
from c4ppo.games.connect.rules import STANDARD
from c4ppo.games.game import write_moves
from c4ppo.support.errors import InputError
from c4ppo.training.components.replay import imitation, sources
from c4ppo.training.components.replay.memory import Memory
from c4ppo.training.components.replay.replay import Replay
from tests.helpers import Linear, scripted_agent


def written(moves):
    return [write_moves(game, 7) for game in moves.tolist()]


def starts(*games):
    moves = pad_moves(STANDARD, [read_moves(STANDARD, game) for game in games])
    return torch.nn.functional.pad(moves, (0, 1), value=-1)


@pytest.mark.parametrize("network", ["lines", "mlp"])
def test_recorded_moves_lead_to_each_rows_position(network):
    env = make_env(num_envs=8, opening_moves=6, seed=0)
    data = rollout(env, Agent(env, network), num_steps=40, with_moves=True)
    boards = batches.from_moves(STANDARD, data.moves)
    assert batches.to_observations(STANDARD, boards).equal(data.obs[:, :-2])
    assert data.combine(rollout(env, Agent(env, network), num_steps=2)).moves is None


@pytest.mark.parametrize("network", ["lines", "mlp"])
def test_offered_starts_get_their_share_of_the_new_games(network):
    env = make_env(num_envs=200, opening_moves=2, seed=0)
    env.openings.offer(starts("44531", "77766"), 0.3)
    rollout(env, Agent(env, network), num_steps=60)
    begun = [game[:n] for game, n in zip(written(env.moves), env.opening_length, strict=True)]
    assert {game for game in begun if len(game) > 2} == {"44531", "77766"}
    assert sum(len(game) > 2 for game in begun) / 200 == pytest.approx(0.3, abs=0.1)


def test_replayed_games_do_not_count_towards_the_dominant_rate():
    env = make_env("c4-dominant", 10, dominant_sequence="237", seed=0)
    env.openings.offer(starts("2131"), 1)
    rollout(env, scripted_agent("21317"), num_steps=20)
    assert (env.counts["rates/dominant/games"], env.counts["rates/dominant"]) == (10, 10)
    assert env.resets.min() > 10


def test_only_a_win_that_was_not_expected_is_replayed():
    def found(value):
        data = rollout(make_env(), scripted_agent("1212121", value), with_moves=True)
        return written(sources.surprising_wins(data, 0.9).moves)

    assert found(0.0) == ["1212121"]
    assert found(0.9) == []


def test_positions_are_weighed_by_their_td_error():
    data = rollout(make_env(), scripted_agent("1212121", 0.25), with_moves=True)
    moves, priorities = sources.by_td_error(data, 1.0)
    assert dict(zip(written(moves), priorities.tolist(), strict=True)) == {
        **{"12121"[:length]: 0 for length in range(5)},
        "12121": 1.25,
        "121212": 0.75,
    }


def test_starts_are_drawn_by_their_priority():
    env = make_env(num_envs=1000)
    replay = Replay(Config(td_replay=1), env, gamma=1, seed=0)
    replay.memories["td_replay"] = Memory(starts("1", "2", "3"), torch.tensor([3.0, 1, 0]))
    replay.offer_starts(updates=0)
    env.reset()
    shares = env.moves[:, 0].bincount(minlength=3) / 1000
    assert shares.tolist() == pytest.approx([0.75, 0.25, 0], abs=0.04)


def test_game_is_replayed_from_each_position_before_its_end():
    env = make_env(num_envs=200)
    replay = Replay(Config(surprise_replay=1), env, gamma=1, seed=0)
    replay.memories["surprise_replay"] = Memory(starts("1212121"), torch.ones(1))
    replay.offer_starts(updates=0)
    env.reset()
    assert set(written(env.moves)) == {"121212"[:length] for length in range(7)}


def test_rare_find_outlasts_common_ones_but_not_for_ever():
    memory, common = (
        Memory(starts("1"), torch.ones(1)),
        Memory(starts("2", "3"), torch.full((2,), 0.1)),
    )
    kept = [written((memory := memory.merged(common, 2)).moves)[0] for _ in range(60)]
    assert (kept[30], kept[-1]) == ("1", "2")


def test_imitation_teaches_the_winners_moves_until_the_value_expects_their_return():
    scratch, wins = make_env(num_envs=64), Memory(starts("72131415"), torch.ones(1))
    agent = Agent(scratch, Linear())
    examples = imitation.draw_examples(wins, agent, scratch, 0.5, torch.Generator())
    taught = set(
        zip(
            written(scratch.moves),
            examples.actions.tolist(),
            examples.returns.tolist(),
            strict=True,
        )
    )
    assert taught == {("7", 1, 0.125), ("721", 2, 0.25), ("72131", 3, 0.5), ("7213141", 4, 1)}
    assert imitation.imitation_loss(scripted_agent("11111111", 1.0), examples) == 0
    optimizer = torch.optim.SGD(agent.parameters(), 0.3)
    for _ in range(100):
        optimizer.zero_grad()
        imitation.imitation_loss(agent, examples).backward()
        optimizer.step()
    last = examples.returns == 1
    assert (agent.predict(scratch.observe()[last]).log_probs.argmax(1) == 4).all()


def test_shares_that_cannot_be_met_are_refused():
    with pytest.raises(InputError, match="more than 1"):
        Config(td_replay=0.6, surprise_replay=0.6)
    with pytest.raises(InputError, match="hole_replay would see what kuhn_poker hides"):
        Config(env_id="kuhn_poker", hole_replay=0.1)
