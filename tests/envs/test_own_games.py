"""Ordinary ways to write a PettingZoo game, each of which must be read rightly or be refused."""

import logging

import numpy as np
import pytest
import torch
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import parallel_to_aec

from c4ppo import Agent, Archive, Trainer, make_env, match, rollout, train, update_model
from c4ppo.envs.backends import trials
from c4ppo.support.errors import InputError
from tests.helpers import assert_same_run, leftmost, tiny


class Race(AECEnv):
    """The players push one counter on by 1 or 2. Whoever takes it to the goal wins."""

    goal, possible_agents = 7, ("x", "y")

    def __init__(self, **metadata):
        self.metadata, self.received = {"name": "race", **metadata}, []

    def observation_space(self, agent):
        return spaces.Box(0, 99, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        return np.array([self.counter])

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.counter, self.received = ["x", "y"], "x", 0, []
        self.rewards, self._cumulative_rewards = {"x": 0, "y": 0}, {"x": 0, "y": 0}
        self.terminations, self.truncations = {"x": False, "y": False}, {"x": False, "y": False}
        self.infos = {agent: self.info() for agent in self.agents}

    def info(self):
        return {}

    def step(self, action):
        if action is None:
            return self._was_dead_step(action)
        mover, self.agent_selection = self.agent_selection, "xy"[self.agent_selection == "x"]
        self.received.append(action)
        self.counter += self.push(action)
        self.infos = {agent: self.info() for agent in self.agents}
        if self.counter >= self.goal:
            self.end(mover, self.agent_selection)
        return self._accumulate_rewards()

    def push(self, action):
        return 1 + action

    def end(self, winner, loser, prize=1):
        self.rewards = {winner: prize, loser: -prize}
        self.terminations = {"x": True, "y": True}


def always(action):
    return lambda turn: torch.full((len(turn),), action)


class Throws(Race):
    """Rock, paper, scissors. The second player sees only that it is its turn."""

    goal = 2

    def action_space(self, agent):
        return spaces.Discrete(3)

    def push(self, action):
        return 1

    def end(self, winner, loser):
        super().end("x", "y", prize=(self.received[-2] - self.received[-1] + 1) % 3 - 1)


class LateThrows(Throws):
    """Six moves in the open come first."""

    goal = 8

    def observe(self, agent):
        return np.array(
            [self.counter + 10 * sum(3**n * a for n, a in enumerate(self.received[:6]))]
        )


class ThrowsInLast(Throws):
    def end(self, winner, loser):
        super().end(winner, loser)
        self._cumulative_rewards, self.rewards = self.rewards, {"x": 0, "y": 0}


@pytest.mark.parametrize("game", [Throws, LateThrows, ThrowsInLast])
def test_a_move_that_the_opponent_cannot_see_stays_hidden_and_is_not_replaced(game):
    def spy(turn):
        assert (turn.moves < 0).all()
        return always(0)(turn)

    assert match(always(1), spy, 20, env_id=game).wins == 20


class HigherNumber(ParallelEnv):
    possible_agents, render_mode = ("x", "y"), None
    observation_space = action_space = staticmethod(lambda agent: spaces.Discrete(2))

    def reset(self, seed=None, options=None):
        self.agents = ["x", "y"]
        return {"x": 0, "y": 0}, {"x": {}, "y": {}}

    def step(self, actions):
        (views, infos), lead = self.reset(), actions["x"] - actions["y"]
        self.agents, over = [], {"x": True, "y": True}
        return views, {"x": lead, "y": -lead}, over, over, infos


def test_simultaneous_moves_are_played_as_hidden_ones():
    def converted():
        (env := HigherNumber()).metadata = {"name": "higher_number"}
        return parallel_to_aec(env)

    result = match(always(1), always(0), 4, env_id=converted)
    assert result.wins == 4 and result.game.has_hidden_information


class TwoNamesForAMove(Race):
    def action_space(self, agent):
        return spaces.Discrete(4)

    def push(self, action):
        return 1 + action % 2


@pytest.mark.parametrize("game", [Race, TwoNamesForAMove, lambda: Race(is_parallelizable=True)])
def test_an_open_game_hides_nothing(game):
    assert not make_env(game).game.has_hidden_information


def test_a_run_says_what_was_inferred_and_what_was_declared(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("c4ppo"), "propagate", True)
    with caplog.at_level(logging.INFO, "c4ppo"), Trainer(tiny(env_id=lambda: Throws(max_moves=5))):
        pass
    for line in (
        'Chance: no. To overrule, set metadata["has_chance"]',
        "Hidden information: yes (different moves look the same to the opponent). To overrule, set",
        'Largest payoff: 1. To overrule, set metadata["max_payoff"]',
        'Move limit: 5, and then a draw. This is from metadata["max_moves"]',
    ):
        assert line in caplog.text


def test_metadata_overrules_the_trials():
    game = make_env(lambda: Throws(hidden_information=False, has_chance=True, max_payoff=3)).game
    assert (game.has_hidden_information, game.has_chance, game.payoff_scale) == (False, True, 3)


def test_slow_trials_show_a_sign_of_life(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("c4ppo"), "propagate", True)
    monkeypatch.setattr(trials, "_FIRST_NOTICE_SECONDS", 0)
    with caplog.at_level(logging.INFO, "c4ppo"):
        make_env(lambda: Race())
    assert "Playing trial games of race" in caplog.text


def showing(space, view, **metadata):
    """A race with these observations. `view` is a function of the counter and the player."""

    class Shown(Race):
        def observation_space(self, agent):
            return space[agent] if isinstance(space, dict) else space

        def observe(self, agent):
            return view(self.counter, agent)

    def race():
        return Shown(**metadata)

    return race


NUMBER, PAIR = spaces.Box(0, 99, (1,)), spaces.Box(0, 99, (2,))
BESIDE = (
    spaces.Dict(counter=NUMBER, observation=PAIR),
    lambda n, _: {"counter": [n], "observation": [8, 9 + n]},
)


@pytest.mark.parametrize(
    ("game", "seen"),
    [
        (showing(*BESIDE), [8, 10, 1]),
        (showing(*BESIDE, observation_keys=["counter"]), [1]),
        (
            showing(
                spaces.Dict(counter=NUMBER, action_mask=spaces.MultiBinary(2)),
                lambda n, _: {"counter": [n], "action_mask": [1, 1]},
            ),
            [1],
        ),
        (
            showing(
                spaces.Dict(both=spaces.Tuple([spaces.Discrete(2, start=5), NUMBER])),
                lambda n, _: {"both": (5 + n % 2, [n])},
            ),
            [0, 1, 1],
        ),
        (showing({"x": PAIR, "y": NUMBER}, lambda n, who: [n] * (1 + (who == "x"))), [1, 0]),
    ],
)
def test_the_network_sees_the_whole_observation(game, seen):
    env = make_env(game)
    env.step(torch.tensor([0]))
    assert env.observe()[0].tolist() == [*seen, 0, 1] and env.game.board_shape == (len(seen),)


def test_a_part_that_is_no_number_is_named():
    space = spaces.Dict(observation=NUMBER, chat=spaces.Text(5))
    with pytest.warns(UserWarning, match="does not see chat"):
        make_env(showing(space, lambda n, _: {"observation": [n], "chat": "hi"}))


def test_a_key_that_the_space_lacks_is_named():
    with pytest.warns(UserWarning, match="does not see score"):
        make_env(showing(NUMBER, lambda n, _: {"observation": [n], "score": [n]}))


@pytest.mark.filterwarnings("ignore:this resume can't check")
def test_weights_for_a_part_of_the_observation_still_resume_and_play(monkeypatch):
    """Such runs are older than the probes that would notice a changed game."""
    monkeypatch.setattr("c4ppo.training.assembly.take_probes", lambda parts: {})
    part, whole = showing(*BESIDE, observation_keys=["observation"]), showing(*BESIDE)
    for _ in Trainer(tiny(env_id=part, run_dir="parts", total_timesteps=256)):
        break
    with pytest.warns(UserWarning, match="only part of race"):
        run = train(tiny(env_id=whole, run_dir="parts", total_timesteps=256, resume=True))
    assert_same_run(run, train(tiny(env_id=part, total_timesteps=256)))
    with pytest.warns(UserWarning, match="only part of race"):
        assert match(Agent.load(run), "random", 2, env_id=whole).game.board_shape == (2,)
    with pytest.warns(UserWarning, match="only part of race"):
        assert Archive.load(run, env=whole).game.board_shape == (2,)


def acting_in(x_space, y_space, mask=None):
    class Acting(Race):
        def action_space(self, agent):
            return x_space if agent == "x" else y_space

        def info(self):
            return {} if mask is None else {"action_mask": mask}

        def push(self, action):
            assert self.action_space("xy"[self.agent_selection == "x"]).contains(action)
            return 1 + int(np.sum(action))

    return Acting


@pytest.mark.parametrize(
    ("game", "pushes"),
    [
        (acting_in(spaces.Discrete(2, start=1), spaces.Discrete(2, start=1)), (3, 3)),
        (acting_in(spaces.Discrete(2), spaces.Discrete(4)), (2, 4)),
        (acting_in(spaces.Discrete(4), spaces.Discrete(2)), (4, 2)),
        (acting_in(spaces.MultiDiscrete([2, 1]), spaces.MultiDiscrete([1, 3])), (2, 3)),
        (acting_in(spaces.Discrete(4), spaces.Discrete(4), np.array([[1, 0], [1, 0]])), (3, 3)),
    ],
)
def test_each_player_can_make_its_highest_move(game, pushes):
    env = make_env(game)
    for _ in range(2):
        env.step(env.legal()[0].nonzero()[-1])
    assert env.observe()[0, 0] == sum(pushes)


@pytest.mark.parametrize(
    ("game", "cause"),
    [
        (acting_in(spaces.Discrete(2), spaces.MultiDiscrete([2, 2])), "equally many parts"),
        (acting_in(spaces.Discrete(2), spaces.Discrete(2), [1, 1, 1]), "needs 2 values"),
        (acting_in(spaces.Discrete(2), spaces.Discrete(2), [0, 0]), "x has no legal move"),
        (acting_in(spaces.Discrete(2), spaces.Discrete(2), [0, -np.inf]), "1 for a legal action"),
        (showing(PAIR, lambda n, _: [n]), r"the shape \(1,\), where its space has \(2,\)"),
        (showing(*BESIDE, observation_keys=["score"]), "has 'score'"),
    ],
)
def test_spaces_that_cannot_be_read_are_refused(game, cause):
    with pytest.raises(InputError, match=cause):
        make_env(game)


class PaysThroughLast(Race):
    def end(self, winner, loser):
        super().end(winner, loser, prize=0)
        self._cumulative_rewards = {winner: 3, loser: -3}


class LoserGoesFirst(Race):
    """The winner is paid and terminated only once the loser has left."""

    def observe(self, agent):
        assert agent in self.agents
        return super().observe(agent)

    def end(self, winner, loser):
        self.rewards[loser], self.terminations[loser] = -3, True

    def step(self, action):
        super().step(action)
        if len(self.agents) == 1:
            self.agent_selection = winner = self.agents[0]
            self.rewards[winner], self.terminations[winner] = 3, True


@pytest.mark.parametrize("game", [PaysThroughLast, LoserGoesFirst])
def test_both_players_get_their_last_rewards(game):
    env = make_env(game, 4, seed=0)
    for data in rollout(env, Agent(env, "mlp-small")).split_by_episode():
        assert data.rewards[-2:].tolist() == [-3, 3] and not data.rewards[:-2].any()


def test_a_game_whose_two_accounts_of_rewards_differ_is_refused():
    class Split(PaysThroughLast):
        def push(self, action):
            self.rewards = {"x": 1, "y": -1} if self.counter == 0 else {"x": 0, "y": 0}
            return super().push(action)

    with pytest.raises(InputError, match=r"put every reward in env\.rewards"):
        make_env(Split)


def test_a_game_that_never_pays_is_named():
    class Unpaid(Race):
        def end(self, winner, loser):
            super().end(winner, loser, prize=0)

    with pytest.warns(UserWarning, match="no trial game of race had a winner"):
        make_env(Unpaid)


class Jackpot(Race):
    """One sequence of moves pays 5, and all others 1."""

    goal, sequence = 20, (0,) * 20

    def end(self, winner, loser):
        super().end(winner, loser, prize=5 if tuple(self.received) == self.sequence else 1)


class ObscureJackpot(Jackpot):
    sequence = (0, 0, 1, *(0,) * 7, 1, *(0,) * 7)


def finds_the_jackpot(turn):
    return torch.isin(turn.obs[:, 0].long(), torch.tensor([2, 11])).long()


def test_trials_find_a_payoff_that_needs_a_habit():
    assert make_env(Jackpot).game.payoff_scale == 5


def test_a_payoff_that_the_trials_missed_shows_in_a_match():
    assert make_env(ObscureJackpot).game.payoff_scale == 1
    result = match(finds_the_jackpot, finds_the_jackpot, 2, env_id=ObscureJackpot, opening_moves=0)
    assert "mean_payoff" in result.to_json()


def test_values_grow_to_a_payoff_that_the_trials_missed():
    env = make_env(lambda: Throws(max_payoff=0.25), 16, seed=0)
    agent = Agent(env, "mlp-small")
    update_model(agent, torch.optim.SGD(agent.parameters(), 1e-3), rollout(env, agent))
    assert (env.game.payoff_scale, agent.payoff_scale) == (0.25, 1)


@pytest.mark.slow
def test_a_run_whose_values_have_grown_resumes_exactly():
    def small_values(rows, logits, values, data, agent):
        return (values * agent.payoff_scale).square().mean()

    settings = {"env_id": lambda: Race(max_payoff=0.25), "total_timesteps": 256}
    settings["extra_loss"] = small_values
    for _ in Trainer(tiny(**settings, run_dir="parts")):
        break
    run = train(tiny(**settings, run_dir="parts", resume=True))
    assert_same_run(run, train(tiny(**settings)))
    assert Agent.load(run).payoff_scale == 1


class MayPass(Race):
    def push(self, action):
        return 4 * action


@pytest.mark.parametrize(("game", "limit"), [(MayPass, 1000), (lambda: MayPass(max_moves=9), 9)])
def test_an_endless_game_is_a_draw_at_the_limit(game, limit):
    result = match(leftmost, leftmost, 2, env_id=game, opening_moves=0)
    assert result.draws == 2 and (result.games.moves >= 0).sum(1).tolist() == [limit] * 2
