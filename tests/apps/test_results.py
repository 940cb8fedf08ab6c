"""The Python function of each command."""

import json
from pathlib import Path

import pytest
import torch

from c4ppo import (
    Agent,
    Archive,
    Trainer,
    analyze,
    evaluate,
    export_agent,
    match,
    novelty,
    tournament,
    with_search,
    write_report,
)
from c4ppo.support.errors import InputError
from tests import own
from tests.helpers import tiny


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("eval pretrained --games 2", lambda agent: evaluate(agent, ladder=True, games=2)),
        ("analyze pretrained 4453", lambda agent: analyze(agent, "4453")),
        (
            "tournament pretrained greedy random --games 6",
            lambda agent: tournament(
                {"pretrained": agent, "greedy": "greedy", "random": "random"}, 6
            ),
        ),
    ],
)
def test_result_has_the_commands_keys_and_prints_its_table(c4ppo, command, function):
    result, keys = function(Agent.load("pretrained")), c4ppo(*command.split(), "--json").json
    assert json.loads(json.dumps({key: getattr(result, key) for key in keys})) == keys
    assert f"{result}\n" == c4ppo(*command.split()).out
    assert result._repr_html_().count("\n") == str(result).count("\n")


def test_evaluation_plays_no_ladder_unasked_and_takes_a_list_of_positions():
    found = evaluate(with_search(Agent("c4"), 10), ["121212", "1212127"])
    assert (found.positions, found.missed_wins, found.ladder) == (2, 0, None)


def test_tournament_orders_players_by_strength_and_keeps_their_names_as_text():
    found = tournament([own.leftmost, "random", "minimax:3", Agent.load("pretrained")], 40)
    assert found.payoffs["names"] == ["agent", "minimax:3", "leftmost", "random"]
    assert found.ratings[-1]["mu"] == 1000 and {entry["games"] for entry in found.ratings} == {120}
    assert "&lt;b&gt;" in tournament({"<b>": "random", "g": "greedy"}, 2)._repr_html_()
    for players in (["random"], "random greedy"):
        with pytest.raises(InputError, match="a tournament takes"):
            tournament(players)


def test_export_takes_its_format_from_the_suffix_and_names_what_it_cannot_trace():
    class Branching(own.Other):
        def forward(self, obs):
            return super().forward(obs if obs.sum() > 0 else -obs)

    assert b"ConnectX" in export_agent(Agent("c4", own.Other), "bot.py").read_bytes()
    with pytest.raises(InputError, match=r"Branching can't be exported .* must not branch"):
        export_agent(Agent("c4", Branching), "other.py")
    with pytest.raises(InputError, match='"kaggle", "onnx" or "html"'):
        export_agent(Agent("c4", own.Other), "bot.txt")


@pytest.mark.slow
def test_report_draws_any_metric_and_groups_by_several_settings(c4ppo):
    for index, (gamma, seed) in enumerate([(1, 1), (1, 2), (0.5, 1)]):
        settings = {"env_id": "c4-dominant", "admission": "novelty", "total_timesteps": 768}
        for _ in (
            trainer := Trainer(tiny(gamma=gamma, seed=seed, run_dir=f"run{index}", **settings))
        ):
            trainer.log({"mine/<b>": 10 * seed})
    trainer.archive.add("guest", Agent("c4"))
    trainer.archive.save("run2")
    words = ["--metric", "mine/<b>", "--figures", "figures", "--group-by", "gamma", "num-envs"]
    assert c4ppo("report", *words, "run0", "run1", "run2").status == 0
    page, rows = (Path(n).read_text("utf-8") for n in ("report.html", "figures/metric-mine-b-.csv"))
    assert all(title in page for title in ("mine/&lt;b&gt;", "The planted win", "Novelty"))
    assert '"gamma = 1.0, num_envs = 16",128,15.0,' in rows
    with pytest.raises(InputError, match="did you mean losses/clipfrac"):
        write_report("run0", metrics="clipfrac")


def test_archive_measures_profiles_and_weighs_its_snapshots():
    archive, strong = Archive(), Agent.load("pretrained")
    archive.add("weak", Agent("c4"))
    archive.add("strong", strong)
    profile = archive.profile(strong, games=20)
    assert profile[0] > 0.7 and profile[1] == 0 and not archive.payoffs.games("weak")
    assert novelty(profile, archive.profile("strong", games=20)[None]) == 0
    assert archive.pfsp_weights(strong, 20)[1] > 0.9
    archive.play([("weak", "strong")], 20)
    torch.testing.assert_close(archive.nash_weights(), torch.tensor([0.0, 1.0]), atol=1e-3, rtol=0)


def test_archive_with_a_function_saves_its_results_and_takes_it_again():
    archive = Archive()
    archive.add("mine", own.leftmost)
    archive.add("random", "random")
    [tally] = archive.play([("mine", "random")], 10, seed=0)
    archive.save("league")
    loaded = Archive.load("league")
    assert loaded.payoffs["mine", "random"] == tally and loaded.rating.stats == archive.rating.stats
    with pytest.raises(InputError, match="leftmost is your own function"):
        match(loaded["mine"], "random", 2)
    again = Archive.load("league", players={"mine": own.leftmost})
    assert again.play([("mine", "random")], 10, seed=0) == [tally]
