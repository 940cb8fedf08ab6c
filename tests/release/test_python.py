"""A program that follows a release's docs keeps working: every name and argument is used here.

Add to these tests. Change what they call or expect only with an upgrade step in CHANGELOG.md.
"""

import inspect
import json
import runpy
from functools import reduce
from pathlib import Path
from typing import ClassVar

import pytest
import torch

import c4ppo
from c4ppo import (
    Agent,
    Archive,
    BatchedGame,
    Config,
    Lineup,
    OpenSkillRating,
    Planes,
    RolloutData,
    Trainer,
    analyze,
    as_openspiel_policy,
    compute_gae,
    evaluate,
    exploitability,
    export_agent,
    kaggle_player,
    load_metrics,
    load_player,
    make_aec_env,
    make_env,
    match,
    novelty,
    play,
    prove,
    review,
    rollout,
    tournament,
    train,
    update_model,
    with_search,
    write_report,
)
from tests.helpers import FIXTURES, ROOT, TINY, Linear, leftmost

V1 = FIXTURES / "v1"
CALLS = sorted(
    {
        call
        for file in V1.parent.glob("*/surface.json")
        for call in json.loads(file.read_text())["calls"].items()
    }
)
CHANGED_DEFAULTS = {"method='fit'", "*rating_method='fit'"}
COLUMNS = (
    "episode agent_id obs action_masks actions rewards dones logprobs values logits opponent_id "
    "is_learner next_row bootstrap awaits_reply features"
)
STATS = (
    "loss entropy policy_loss value_loss explained_variance approx_kl old_approx_kl clipfrac "
    "reference_divergence steps skipped_steps repaired_logits rolled_back"
)


@pytest.mark.parametrize(("name", "arguments"), CALLS)
def test_arguments_keep_their_names_places_and_defaults(name, arguments):
    """In the fixture, `*a` is by keyword only, `...a` and `**a` take any number."""
    now = dict(inspect.signature(reduce(getattr, name.split("."), c4ppo)).parameters)
    places = list(now)
    for place, released in enumerate(arguments.split()):
        argument, _, default = released.partition("=")
        parameter = now.pop(argument.lstrip("*."))
        assert argument.startswith("*") or places[place] == parameter.name
        assert default in ("", "object", repr(parameter.default)) or released in CHANGED_DEFAULTS
    assert all(new.default is not new.empty for new in now.values())


def test_games():
    options = {"seed": 1, "opening_moves": 0, "illegal_moves": "forfeit"}
    env = make_env(
        "c4-dominant", 2, backend="openspiel", device="cpu", dominant_sequence="1", **options
    )
    assert env.observe().shape == (2, 128) and env.legal().all()
    results, ended = env.step(torch.tensor([0, 7]))
    assert (results.tolist(), ended.tolist()) == ([1, -1], [True, True])
    assert env.counts["illegal_moves"] == 1 and env._repr_html_().count("<img") == 2
    single = make_aec_env("c4-dominant", dominant_sequence="1", **options)
    single.reset()
    assert single.infos["player_0"]["action_mask"].tolist() == [1] * 7
    single.step(0)
    assert single.rewards == {"player_0": 1, "player_1": -1}


def test_other_board_by_its_openspiel_name_has_the_same_observations_and_networks():
    env = make_env("connect_four(rows=5,columns=6)", 2)
    assert env.observe().shape == (2, 92)
    for network in (None, "mlp", "resnet"):
        assert rollout(env, Agent(env, network), "mcts:2").logits.shape[1] == 6


def test_agent():
    env = make_env(num_envs=3)
    agent, obs = Agent(env=env, network=Linear()), env.observe()
    action, logprob, entropy, value, logits = agent.get_action_and_value(
        obs=obs, action=torch.tensor([2, 2, 2]), action_mask=torch.eye(7)[[2, 2, 2]]
    )
    assert action.tolist() == [2] * 3 and not logprob.any() and not entropy.any()
    assert logits.shape == (3, 7) and value.equal(agent.get_value(obs=obs))
    agent.save(path="own")
    assert Agent.load(path="own", network=Linear()).get_value(obs).equal(value)
    assert Agent.load("pretrained").get_value(obs[0]) > 0


def test_rollout_and_update():
    env = make_env(num_envs=8)
    agent, lineup = Agent(env), Lineup(players=[None, "greedy", leftmost], weights=[2, 1, 1])
    data = rollout(env=env, agent=agent, opponent=lineup, num_steps=12)
    assert {*COLUMNS.split()} <= {*data.to(device="cpu").to_dict()}
    assert data.next_obs.shape == data.obs.shape == (96, 128)
    assert len(data.combine(data)) == len(RolloutData.combine([data, data])) == 192
    assert sum(map(len, data.split_by_episode())) == 96
    data = RolloutData(**data.to_dict())
    advantages, targets = compute_gae(data=data, gamma=0.9, gae_lambda=0.5)
    assert targets.equal(advantages + data.values)
    stats = update_model(
        agent=agent,
        optimizer=torch.optim.Adam(agent.parameters()),
        data=data,
        references=[Agent(env)],
        extra_loss=lambda rows, logits, values: 100 + 0 * values.sum(),
        generator=torch.Generator(),
        ranks=inspect.signature(update_model).parameters["ranks"].default,
        novelty_coef=0.1,
        num_minibatches=2,
    )
    assert {*STATS.split()} <= {*vars(stats)} and stats.steps == 2 and stats.loss > 90


def test_players_and_matches():
    def watcher(turn):
        assert turn.obs.shape[1] == 128 and turn.game.name == "c4" and (turn.moves[:, -1] < 0).all()
        return torch.rand(turn.action_mask.shape, generator=turn.generator) * turn.action_mask

    ended, rival = [], load_player(name="minimax:2")
    found = match(
        a=watcher, b=rival, games=6, env_id="c4", opening_moves=2, seed=3, progress=ended.append
    )
    assert found.wins + found.draws + found.losses == sum(ended) == found.distinct_games == 6
    assert found.interval[0] <= found.score <= found.interval[1]
    assert sum(found.as_first) == sum(found.as_second) == 3
    run = V1 / "run"
    names = f"random greedy mcts:2 perfect pretrained sample:{run} search:2:{run}@step-64"
    for name in [*names.split(), run, run / "agent.safetensors"]:
        assert len(match(load_player(name), "random", 2, opening_moves=30).games.results) == 2


def test_ratings():
    rating = OpenSkillRating(mu=900, anchor_mu=100, sigma=300)
    for name in "abcd":
        rating.add_policy(name=name, mu=800)
    rating.set_anchor(name="a")
    rating.update(policy_ids=["b", "a"], ranks=[0, 1])
    rating.update(policy_ids=["a", "c", "d"], scores=[2, 1, 0])
    rating.record(a="b", b="a", wins=5, draws=1, losses=0)
    rating.remove_policy(name="d", keep_evidence=False)
    assert rating.stats["b"] > rating.stats["a"] == 100 and len(rating.stats) == 3
    best = rating.ratings["b"]
    assert best.ordinal() == pytest.approx(best.mu - 3 * best.sigma)
    assert novelty(profile=torch.ones(2), archive=-torch.ones(3, 2), k=2) == 1


def test_archive():
    env = make_env()
    archive = Archive(env=env, rating=OpenSkillRating())
    for name, policy in {"own": Agent(env, Linear()), "g": "greedy", "r": "random"}.items():
        archive.add(name=name, policy=policy, mu=1000)
    [tally] = archive.play(pairings=[("g", "own")], games=4, seed=1)
    assert archive.payoffs["g", "own"] == (tally.wins, tally.draws, tally.losses)
    archive.remove(name="r", keep_evidence=True)
    assert archive.sample(count=2, weights=[1], seed=0).weights == [1]
    archive.save(path="league")
    loaded = Archive.load(path="league", network=Linear())
    assert (list(loaded), loaded.snapshots, len(loaded)) == (["own", "g"], ["own"], 2)
    assert isinstance(loaded["own"], Agent) and loaded.rating.stats == archive.rating.stats


@pytest.mark.slow
def test_whole_run_with_own_rules_of_the_league():
    def weigh(standings):
        assert standings.scores.shape == (len(standings.names),) * 2
        return 1 + standings.learner_scores

    def admit(new):
        assert new.name and new.rating and new.profile and 0 <= new.novelty <= 1
        return new.score + new.score_against_newest >= 0

    folder = train(config=Config(**TINY, run_dir="run", matchmaking=weigh, admission=admit))
    last = load_metrics(runs=[folder])[-1]
    groups = {
        "charts": "SPS seconds league_seconds learning_rate",
        "losses": STATS,
        "env": "illegal_moves",
        "rewards": " ".join(
            f"{side}_mean {side}_std"
            for side in ("first_player", "second_player", "learner", "opponent")
        ),
        "policy": " ".join(f"column_{column}" for column in range(1, 8)),
        "league": "candidate rating sigma score admitted size win_rate draw_rate loss_rate "
        "results novelty profile",
        "eval": "mistake_rate",
    }
    keys = {f"{group}/{key}" for group, keys in groups.items() for key in keys.split()}
    assert keys | {"run", "global_step", "seed"} <= {*last} and folder == Path("run")


def fields_of(result, names):
    return {*names.split()} <= {*vars(result)} and str(result) and result._repr_html_()


@pytest.mark.slow
def test_commands_as_functions():
    agent = Agent.load(V1 / "run")
    found = evaluate(player=agent, positions=["4453"], ladder=False, games=2, env_id="c4", seed=1)
    assert fields_of(
        found,
        "positions mistake_rate interval by_set interval_by_set missed_wins missed_blocks "
        "allowed_wins value_accuracy value_error good_moves perfect_moves ladder",
    )
    searcher = with_search(agent=agent, simulations=8)
    found = analyze(player=searcher, moves="4453", env_id="c4", solve=False)
    assert fields_of(found, "moves best policy value scores search")
    assert {*found.search} == {"weights", "value", "line", "simulations", "proven"}
    assert analyze(with_search("pretrained", seconds=0.01), "121212").best == 1
    players = {"bot": kaggle_player(function=lambda obs, cfg: obs.board.index(0)), "r": "random"}
    found = tournament(players=players, games=2, env_id="c4", seed=1, rating_method="fit")
    assert fields_of(found, "ratings payoffs nash cycles")
    keys = "name games mu sigma anchored_sigma openskill_mu openskill_sigma"
    assert {*keys.split()} <= {*found.ratings[0]}
    assert export_agent(player=agent, path="s.py", format="kaggle", seconds=0) == Path("s.py")
    options = {"group_by": ["seed"], "metrics": ["losses/loss"], "figures": None, "network": None}
    assert write_report(runs={"a": [V1 / "run"]}, path="r.html", **options) == [Path("r.html")]


def test_trainer_with_parts_of_ones_own():
    def loss(rows, logits, values, data):
        return (values * data.rewards[rows]).mean()

    def bonus(data):
        return 0.01 * (data.actions == 3)

    parts = {"network": Linear, "extra_loss": loss, "reward_bonus": bonus, "opponents": [leftmost]}
    with Trainer(config=Config(**TINY, **parts, rating_method="fit", td_replay=0.1)) as trainer:
        for metrics in trainer:
            trainer.log(metrics={"mine/value": trainer.data.values.max()})
            if metrics["global_step"] == 256:
                break
    assert trainer.optimizer.param_groups and "step-256" in trainer.archive.snapshots
    assert isinstance(trainer.agent.network, Linear) and load_player(trainer.folder, network=Linear)
    keys = "mine/value rewards/bonus_mean losses/tactics_loss league/anchored_sigma "
    keys += "league/openskill_mu league/openskill_sigma"
    assert {*keys.split()} <= {*load_metrics(trainer.folder)[-1]}


def test_league_in_a_loop_of_ones_own():
    env = make_env(num_envs=2)
    archive, agent = Archive("c4", OpenSkillRating(method="openskill")), Agent(env, Linear())
    archive.add("own", agent)
    archive.add("left", leftmost)
    archive.play([("own", "left")], 2, progress=lambda games: None)
    assert archive.profile(policy=agent, panel=["left"], games=2, seed=1).shape == (1,)
    assert archive.pfsp_weights(policy=agent, games=2, seed=1) == archive.nash_weights() == 1
    assert archive.rating.estimates["own"].openskill_mu == archive.rating.ratings["own"].mu
    archive.save("league")
    assert Archive.load("league", Linear, env="c4", players={"left": leftmost})["left"] is leftmost
    data = rollout(env, agent, archive.sample(), num_steps=4, with_moves=True)
    assert len(data.moves) == len(data.bootstraps_from_reply) == 8
    assert (env.game.observation_size, env.game.num_actions, env.game.action_parts) == (128, 7, ())
    assert Agent(env="c4-7x8").game.name == "c4-7x8"


def test_exact_exploitability():
    found = exploitability(player=Agent("c3-3x3", "mlp-small"), env_id="c3-3x3", seat="second")
    assert fields_of(found, "first second exploitability") and found.second["complete"]
    assert {*["positions", "lost_positions", "shortest_loss", "worst_result"]} <= {*found.second}
    assert not exploitability(Agent("c3-3x3", "mlp-small"), plies=2).first["complete"]
    assert exploitability("random", "kuhn_poker").exploitability == pytest.approx(11 / 24)
    policy = as_openspiel_policy(agent="random", env_id="tic_tac_toe")
    chances = policy.action_probabilities(policy.game.new_initial_state())
    assert chances == pytest.approx(dict.fromkeys(range(9), 1 / 9))


def test_game_with_hidden_cards_and_payoffs():
    def blind(turn):
        assert (turn.moves == -1).all()
        return turn.action_mask.float()

    found = match(blind, "random", 8, env_id="kuhn_poker")
    assert fields_of(found, "mean_payoff payoff_margin") and abs(found.mean_payoff) <= 2
    assert {"moves", "probabilities", "opening_lengths", "results"} <= {*dir(found.games)}
    env = make_env("kuhn_poker", 4)
    assert env.game.payoff_scale == 2 and rollout(env, Agent(env, "mlp-small")).totals.any()


def test_own_game_with_a_multidiscrete_action():
    nim = runpy.run_path(str(ROOT / "examples" / "nim.py"))
    env = make_env(nim["Nim"], 2)
    agent = Agent(env, nim["TwoHeads"])
    heaps, stones = torch.unravel_index(rollout(env, agent).actions, env.game.action_parts)
    assert env.game.action_parts == (3, 3) and heaps.max() == 2 >= stones.max()
    agent.save("nim")
    assert match(Agent.load("nim", nim["TwoHeads"]), "random", 2, env_id=nim["Nim"]).draws == 0


def test_network_on_planes_with_more_outputs_a_teacher_and_named_losses():
    class Net(torch.nn.Module):
        settings: ClassVar = {"ent_coef": 0.02}

        def __init__(self, game):
            super().__init__()
            self.features = Planes(game=game, tactics=False)
            self.heads = torch.nn.Linear(self.features.channels * 9, game.num_actions + 2)

        def forward(self, planes):
            outputs = self.heads(planes.flatten(1))
            return outputs[:, :-2], outputs[:, -2], {"more": outputs[:, -1]}

    def loss(rows, logits, values, data, outputs, agent, game, moves):
        assert isinstance(agent, Agent) and game.name == "c3-3x3" and moves is not None
        return {"mine": outputs["more"].square().mean()}

    parts = {"network": Net, "extra_loss": loss, "teacher": "greedy", "teacher_share": 1}
    last = load_metrics(train(Config(**TINY, **parts, env_id="c3-3x3")))[-1]
    assert {"losses/mine", "losses/teacher_loss", "league/fit_mu", "league/fit_sigma"} <= {*last}
    assert last["ent_coef"] == 0.02


@pytest.mark.slow
def test_batched_game_from_training_to_a_proof():
    rules = runpy.run_path(str(ROOT / "examples" / "tic_tac_toe.py"))["TicTacToe"]
    assert issubclass(rules, BatchedGame) and make_env(rules(), 2).observe().shape == (2, 20)
    folder = train(Config(**TINY, env_id=rules, network="mlp-small"), progress=False)
    proven = prove(player=folder, seat="first", env_id=rules, unfinished="work")
    assert proven.proof.stored_moves > 0 and proven.proof.seats["first"]["proven"]
    assert proven.without_stored_moves().proof is None
    found = exploitability(proven, rules, seat="first")
    assert found.first.by_position and found.first.proven
    assert found.stored_moves == evaluate(proven, env_id=rules).stored_moves
    assert fields_of(analyze(proven, "1 5 9", env_id=rules), "stored scores")


def test_mixtures_as_players():
    mixture = Lineup(["random", "greedy"], weights=[9, 1])
    assert exploitability(mixture, "kuhn_poker").exploitability > 0.3
    policy = as_openspiel_policy(mixture, "kuhn_poker")
    assert len(match(policy, "random", 2).games.results) == 2
    assert sum(load_player(f"mix:{V1 / 'run'}").weights) == pytest.approx(1)


def test_board_and_review_for_a_notebook():
    assert play("random")._repr_mimebundle_() and review("1212121")._repr_mimebundle_()
