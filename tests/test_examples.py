import ast
import json
import re
import runpy
import sys
from functools import partial
from pathlib import Path

import pytest
import torch

import c4ppo
from c4ppo import Agent, Archive, Trainer, load_metrics, make_env, match, rollout, train
from c4ppo.apps.sweep.experiment import read_experiment
from tests.helpers import assert_same_run, tiny, turn_at

ROOT = Path(__file__).parents[1]


@pytest.fixture
def example(monkeypatch):
    monkeypatch.setattr(c4ppo, "Config", partial(c4ppo.Config, n_eval_matches=2))

    def run(name, argument):
        monkeypatch.setattr(sys, "argv", [name, str(argument)])
        # A Path would become `__file__`, on which the lazy imports of torch fail.
        return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")

    return run


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Numba can't compile")
def test_resnet_goes_from_training_to_a_kaggle_file(example, capsys, monkeypatch):
    example("resnet.py", 0.1)
    assert "mistakes" in capsys.readouterr().out
    monkeypatch.setitem(sys.modules, "numba", None)  # or the file would compile its search
    three_in_a_column = {"board": [0] * 21 + [2, 0, 0, 0, 0, 0, 1] * 3, "mark": 1}
    agent = runpy.run_path("submission.py")["agent"]
    assert agent(three_in_a_column, {"rows": 6, "columns": 7, "inarow": 4}) == 6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("magnet.py", "The pull is"),
        ("q_head.py", "Q loss"),
        ("q_rule.py", "Q's best move"),
        ("archive_novelty.py", "nearest snapshot"),
    ],
)
def test_objectives_run_and_fit_on_a_page(example, capsys, monkeypatch, name, said):
    monkeypatch.setattr(c4ppo, "Config", tiny)
    example(name, 512)
    assert said in capsys.readouterr().out
    assert (ROOT / "examples" / name).read_text("utf-8").count("\n") < 70


@pytest.mark.slow
def test_a_sweep_varies_the_q_rules_alpha_and_plots_its_measure(c4ppo):
    Path("q_rule.py").write_bytes((ROOT / "examples" / "q_rule.py").read_bytes())
    text = (ROOT / "examples" / "q_rule.toml").read_text("utf-8")
    Path("q.toml").write_text(text.replace("seeds = 3", "seeds = 1").replace("500_000", "60_000"))
    heading, *rows = c4ppo("sweep", "q.toml", "--out", "out").out.splitlines()[:4]
    low, middle, high = (float(row.split()[3]) for row in rows)
    assert heading.split()[1] == "measures/agreement" and low > middle > high
    assert Path("out/plot.png").exists()


def test_the_q_heads_targets_are_the_values_of_the_moves():
    targets = runpy.run_path(str(ROOT / "examples" / "q_head.py"))["values_of_all_moves"]
    agent, turn = Agent.load("pretrained"), turn_at("121212")
    after = turn_at(*(f"121212{column}" for column in range(2, 8)))
    expected = [1, *(-agent.get_value(after.obs)).tolist()]
    assert targets(agent, turn.game, turn.moves)[0].tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_running_statistics_survive_a_resume(example):
    parts = example("normalization.py", 1)["parts"]
    for _ in Trainer(tiny(**parts, run_dir="resumed")):
        break
    assert_same_run(train(tiny(**parts, run_dir="resumed", resume=True)), train(tiny(**parts)))
    assert Agent.load("resumed", parts["network"]).network.seen.count > 200


@pytest.mark.slow
def test_nim_is_learned_with_a_head_and_a_mask_for_each_part(example):
    names = example("nim.py", 20_000)
    agent = names["trainer"].agent
    assert match(agent, "random", 200).score > 0.7
    data = rollout(make_env(names["Nim"], 20), agent)
    heaps = data.obs[:, :-2].view(-1, 3, 8).argmax(2)
    masks = heaps > 0, torch.arange(3) < heaps.amax(1, keepdim=True)
    heads = zip(agent.network(data.obs)[0], masks, strict=True)
    heap, stones = (logits.masked_fill(~mask, -1e9).softmax(1) for logits, mask in heads)
    torch.testing.assert_close(data.logits.exp().view(-1, 3, 3), heap[:, :, None] * stones[:, None])


@pytest.mark.slow
def test_two_learners_share_an_archive_and_go_on_from_their_checkpoints(example):
    example("own_league.py", 1)
    example("own_league.py", 2)
    ratings = Archive.load("runs/league").rating.stats
    assert len(ratings) == 5 and min(list(ratings.values())[1:]) > ratings["untrained"] + 100
    assert sum("shared/novelty" in row for row in load_metrics("runs/league/seeker")) == 2
    assert "shared/rating" in Path("runs/league/report.html").read_text("utf-8")


@pytest.mark.slow
def test_the_manuals_own_idea_runs_as_it_is_written(monkeypatch):
    page = "".join(
        (ROOT / "docs" / f"{n}.md").read_text("utf-8") for n in ("python", "experiments")
    )
    for name, code in re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", page, re.S):
        Path(name).write_text(code.replace("max_seconds=120", "max_seconds=0.01"))
    monkeypatch.syspath_prepend(Path.cwd())
    runpy.run_path("loop.py")
    _, trials = read_experiment(Path("bonus.toml"), Path())
    assert Path("submission.py").exists() and len(trials) == 6


def python_sources():
    for path in [*ROOT.glob("examples/*.py"), *ROOT.glob("scripts/**/*.py")]:
        yield path.read_text("utf-8")
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        yield from re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.S)
    for path in ROOT.glob("notebooks/*.ipynb"):
        cells = json.loads(path.read_text("utf-8"))["cells"]
        codes = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        yield from (code.replace("%pip", "pass  # pip") for code in codes)


def test_nothing_that_users_copy_imports_a_private_name():
    imported = set()
    for node in (node for source in python_sources() for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {prefix + alias.name for alias in node.names}
    ours = {name.removeprefix("c4ppo.") for name in imported if name.startswith("c4ppo.")}
    assert "Trainer" in ours and ours <= {*c4ppo.__all__}


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', page.read_text("utf-8")):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            assert target.exists(), (page, link)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
                ]
