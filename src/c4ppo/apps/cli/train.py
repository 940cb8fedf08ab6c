"""Train an agent. Flags override the config, which overrides the defaults."""

import argparse
from typing import Any

from c4ppo.agents.players.grammar import player_name
from c4ppo.agents.proof import network_and
from c4ppo.apps.cli.output import command_line, note, print_json
from c4ppo.apps.cli.parsing import Parser
from c4ppo.apps.cli.progress import train_with_progress
from c4ppo.apps.report.mixtures import better_player, comparison
from c4ppo.apps.report.scales import MIXTURE_EXPLOITABILITY, rating_misleads
from c4ppo.apps.report.write_report import write_report
from c4ppo.apps.web.answers import can_draw
from c4ppo.apps.web.cells import cells_of
from c4ppo.envs import notation
from c4ppo.envs.samples import size_of
from c4ppo.evaluation.exploitability import describe, exploitability
from c4ppo.games.game import SEATS, write_moves
from c4ppo.support.intervals import Z_95
from c4ppo.support.settings import choices
from c4ppo.training.components.proof.training import ProofTraining
from c4ppo.training.config import GROUPS, Config, layered
from c4ppo.training.config_file import read_config, shipped_configs
from c4ppo.training.folder import REPORT_FILE
from c4ppo.training.metrics import Metrics
from c4ppo.training.metrics_file import read_metrics
from c4ppo.training.state import TrainingState

_FEW_UPDATES, _FEW_GAMES = 10, 1000


def add_arguments(parser: Parser) -> None:
    parser.usage = "%(prog)s [--config NAME_OR_FILE] [flags]"
    parser.epilog = "A switch is turned off by --no-NAME, or by --NAME false."
    names = ", ".join(shipped_configs())
    parser.add_argument("--config", metavar="NAME_OR_FILE", help=f"a TOML file, or one of {names}")
    for settings in GROUPS:
        group = parser.add_argument_group(settings.__doc__)
        for name, field in settings.model_fields.items():
            shape: dict[str, Any] = {"metavar": "|".join(choices(field.annotation)) or "VALUE"}
            if field.annotation in (bool, bool | None):
                shape = {"nargs": "?", "const": True, "metavar": "true|false"}
            elif field.default == () or name == "dominant_sequence":
                shape["nargs"] = "+"
            default = "" if field.default in (None, ()) else f" Default: {field.default}."
            flag, text = f"--{name.replace('_', '-')}", f"{field.description}{default}"
            group.add_argument(flag, default=argparse.SUPPRESS, help=text, **shape)
            if "const" in shape:
                hidden = argparse.SUPPRESS
                off = f"--no-{flag[2:]}"
                group.add_argument(
                    off, dest=name, action="store_false", default=hidden, help=hidden
                )


def run(args: argparse.Namespace) -> None:
    flags = {name: value for name, value in vars(args).items() if name in Config.model_fields}
    stored = read_config(args.config, flags) if args.config else {}
    finished = train_with_progress(Config(**layered(stored, flags))).run
    if not finished.state.ranks.leads:
        return
    folder = finished.folder
    rows = [finished.state.clock.metrics(), *read_metrics(folder)]
    last = rows[-1]
    write_report(folder, network=finished.state.config.own_network)
    proof = _proof_as_json(finished.state)
    if proof.get("proven") and finished.state.config.game.own_rules and flags.get("resume"):
        proof = _walked_again(proof, finished.state)
    config, mistakes = finished.state.config, last.get("eval/mistake_rate")
    name = player_name(folder)
    better = better_player(last, name, is_psro=config.psro)
    if _has_barely_trained(finished.state):
        note(
            f"This run has barely trained: {last['global_step']:,} moves are too few to learn "
            f"{config.game.name}. Resume it with a greater length."
        )
    if args.json:
        known = {"better_player": better} if MIXTURE_EXPLOITABILITY in last else {}
        print_json({"run_dir": str(folder)} | last | proof | known)
        return
    result = "mixture" if config.psro else "agent"
    print(
        f"Trained on {last['global_step']:,} moves in {last['charts/seconds']:.0f} s "
        f"({last['charts/SPS']:,} moves/s). The {result} is in {folder}."
    )
    if "league/rating" in last and not rating_misleads(config.game, [last]):
        anchor = f"the {config.anchor} player is {config.anchor_mu:.0f}"
        margin = Z_95 * last.get("league/anchored_sigma", last["league/sigma"])
        print(f"Its rating is {last['league/rating']:.0f} +/- {margin:.0f}, where {anchor}.")
    if mistakes is not None:
        who = "The mixture" if config.psro else "It"
        print(f"{who} makes a mistake in {mistakes:.1%} of the positions of c4ppo eval.")
    if sentence := _about_exploitability(rows, name, config):
        print(sentence)
    if proof:
        print(_verdict(proof))
    print(f"Its report is {folder / REPORT_FILE}.\nNext:")
    own = ["--network", config.own_network] if config.own_network else []
    own += ["--env-id", config.env_id] if config.game.own_rules else []
    is_exact = bool(proof) or "eval/exploitability" in last
    for command, *words in _next_commands(config, is_exact=is_exact):
        print(f"  {command_line(command, better, *words, *own)}")


def _has_barely_trained(state: TrainingState) -> bool:
    clock = state.clock
    games = clock.global_step / size_of(state.env.game).length
    return (clock.updates < _FEW_UPDATES or games < _FEW_GAMES) and not clock.ended_early


def _about_exploitability(rows: list[Metrics], name: str, config: Config) -> str:
    if verdict := comparison(rows, name, is_psro=config.psro):
        return verdict
    last = rows[-1]
    if "eval/exploitability" in last:  # a finished run of an earlier release measured no mixture
        return (
            f"Its exact exploitability is {last['eval/exploitability']:.4f}, where 0 is the best."
        )
    if config.game.has_hidden_information:
        return (
            "A run can't work out the exploitability in this game. For a lower bound, train an "
            f"exploiter against {name}, and another against its archive's mixture, mix:{name}."
        )
    return ""


def _next_commands(config: Config, *, is_exact: bool) -> list[list[str]]:
    """Those that work for this run, without their player."""
    game = config.game
    commands = [["exploit", "--method", "exact"]] if is_exact else []
    if (game.has_hidden_information or config.psro) and not is_exact:
        commands += [["exploit", "--opening-moves", "0"] if game.allows_openings else ["exploit"]]
    if can_draw(game):
        commands += [["play", "--web"], ["eval"], ["analyze", *_sample_moves(game.num_actions)]]
    elif game.has_hidden_information or game.has_chance:
        commands += [["play"]]
    else:
        has_cells = cells_of(notation.position_after(game)) is not None
        commands += [["play", "--web"] if has_cells else ["play"], ["eval"], ["analyze"]]
    return [*commands, ["match", "random"]]


def _proof_as_json(state: TrainingState) -> dict[str, Any]:
    if proof := state.agent.proof:
        return {"proven": True, "stored_moves": proof.stored_moves} | proof.seats
    for component in state.components:
        if isinstance(component, ProofTraining) and (best := component.history.best):
            return {"proven": component.history.is_proven} | best["seats"]
    return {}


def _walked_again(proof: dict[str, Any], state: TrainingState) -> dict[str, Any]:
    """A stored verdict is about the rules of its day, and a probe misses an edit to a rare case."""
    seats = [seat for seat in SEATS if seat in proof]
    walks = {seat: exploitability(state.agent, seat=seat).to_json()[seat] for seat in seats}
    return proof | walks | {"proven": all(walk["proven"] for walk in walks.values())}


def _verdict(proof: dict[str, Any]) -> str:
    left_out = "Nothing is claimed for moving {}: that seat loses against perfect play."
    lines = [describe(s, proof[s]) if s in proof else left_out.format(s) for s in SEATS]
    if "stored_moves" in proof:
        lines.insert(0, f"The agent is {network_and(proof['stored_moves'])}.")
    if not proof["proven"] and "stored_moves" not in proof:
        lines.insert(
            0, "The run's length was used up before a proof. It has kept its best network."
        )
    return "\n".join(lines)


def _sample_moves(columns: int) -> list[str]:
    """A position to suggest: 4453 on the standard board."""
    middle = columns // 2
    moves = [middle, middle, middle + 1, middle - 1] if columns > 2 else [0]
    return write_moves(moves, columns).split()
