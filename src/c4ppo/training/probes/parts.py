"""Probing a run's own parts when it begins, and checking them against that when it resumes.

A part is asked about a stored rollout, with the weights and the state that the run began with. So
its answers depend on its code alone, and not on how far the run has come.
"""

import copy
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from c4ppo.agents.players.grammar import is_built_in
from c4ppo.agents.players.player import Bot
from c4ppo.collect.data import RolloutData
from c4ppo.support.answers import Answers, are_alike
from c4ppo.support.errors import ChangedPartError
from c4ppo.support.own_code import is_class, is_code, load_code, name_of, without_arguments
from c4ppo.support.storage import StateDict
from c4ppo.training.actor import rollout_from_tree, rollout_to_tree
from c4ppo.training.config import Config
from c4ppo.training.own_parts import OwnParts
from c4ppo.training.own_state.outside import outside_checksums
from c4ppo.training.own_state.part_state import PartState, Surroundings
from c4ppo.training.probes import questions
from c4ppo.training.probes.game import difference_in, probe_game
from c4ppo.training.probes.trial import copy_of_part, repeatable, stand_ins_for

Question = Callable[[Any, Surroundings, RolloutData], Answers]
_QUESTIONS: dict[str, Question] = {
    "objective": questions.ask_loss,
    "extra_loss": questions.ask_loss,
    "reward_bonus": questions.ask_bonus,
    "matchmaking": questions.ask_matchmaking,
    "admission": questions.ask_admission,
}


class _Subject(NamedTuple):
    title: str
    part: Any
    question: Question
    is_new: bool
    """Whether the run has made it from a class, so that no earlier call can have changed it."""


def take_probes(parts: OwnParts) -> StateDict:
    """The probes of a run's game and its other parts, as far as they are the user's own."""
    config, probes = parts.config, {}
    if _has_game_to_check(config):
        probes["game"] = probe_game(config.game)
    if subjects := _subjects(parts):
        agent = stand_ins_for(parts.around).agent
        with repeatable():
            data = questions.trial_rollout(agent)
        start = {"weights": agent.network.state_dict(), "rollout": rollout_to_tree(data)}
        each = {key: _probe(subject, parts, start) for key, subject in subjects.items()}
        probes |= {"start": start, "parts": each}
        for key, subject in subjects.items():
            if each[key] and (reason := _why_not_resumable(subject, parts, start)):
                parts.states[key].problems.append(reason)
    return probes


def check_game(config: Config, probes: StateDict) -> None:
    """Refuse a game that has changed. This comes before the run's stored moves are replayed."""
    probe = _has_game_to_check(config) and probes.get("game")
    if probe and (difference := difference_in(config.game, probe)):
        raise ChangedPartError(
            f"the game {name_of(config.env_id)} has changed since this run began: the same moves "
            f"now differ in {difference}"
        )


def check_parts(parts: OwnParts, probes: StateDict) -> None:
    """Refuse a part that answers differently now, and warn of those that can't be checked."""
    config, unchecked = parts.config, []
    if _has_game_to_check(config) and not probes.get("game"):
        unchecked.append(f"the game {name_of(config.env_id)}")
    for key, subject in _subjects(parts).items():
        if not (probe := probes.get("parts", {}).get(key)):
            unchecked.append(subject.title)
        elif difference := _difference(subject, parts, probes["start"], probe):
            if probe["is_repeatable"]:
                raise ChangedPartError(
                    f"{subject.title} has changed since this run began: {difference}. If it is "
                    "meant to follow something outside itself, give it the attribute "
                    "may_change = True"
                )
            unchecked.append(subject.title)
    if unchecked:
        cause = "no repeatable answers were recorded" if probes else "the run has no probes yet"
        warnings.warn(
            f"this resume can't check that {' and '.join(unchecked)} did not change: {cause}",
            stacklevel=1,
        )


def _subjects(parts: OwnParts) -> dict[str, _Subject]:
    """The parts to probe, by key. A network is left out, since its weights have their own probe."""
    config, subjects = parts.config, {}
    for setting, question in _QUESTIONS.items():
        if (part := parts.made.get(setting)) is not None:
            given = getattr(config, setting)
            is_new = is_class(load_code(given))
            subjects[setting] = _Subject(f"{setting} {name_of(given)}", part, question, is_new)
    for name, player in parts.players.items():
        if not is_built_in(player):
            title = f"the player {player if isinstance(player, Bot) else name_of(player)}"
            subjects[f"the player {name}"] = _Subject(title, player, questions.ask_player, False)
    return {key: s for key, s in subjects.items() if not _may_change(s.part)}


def _has_game_to_check(config: Config) -> bool:
    return is_code(config.env_id) and not _may_change(load_code(config.env_id))


def _may_change(part: object) -> bool:
    return bool(getattr(without_arguments(part), "may_change", False))


def _probe(subject: _Subject, parts: OwnParts, start: StateDict) -> StateDict | None:
    """Its state and its answers, or `None` for a part that can't be tried outside the run."""
    if isinstance(subject.part, Bot):  # it has a clock, and a memory in a process of its own
        return None
    try:
        trial = _Trial(subject, parts, start)
        state = copy.deepcopy(trial.state.as_drawn())
        answers = trial.answers(state)
        if subject.is_new:
            trial = _Trial(subject, parts, start)
        # An object may come to a resume with whatever its calls have left in it.
        has_grown = trial.state.as_drawn()["attributes"].keys() - state["attributes"]
        is_repeatable = not has_grown and are_alike(answers, trial.answers(state))
    except Exception:  # if it is broken, its first real call will say so
        return None
    return {"state": state, "answers": answers, "is_repeatable": is_repeatable}


def _difference(
    subject: _Subject, parts: OwnParts, start: StateDict, probe: StateDict
) -> str | None:
    try:
        answers = _Trial(subject, parts, start).answers(probe["state"])
    except Exception as error:
        return f"it now fails on the same inputs, with {type(error).__name__}: {error}"
    return (
        None if are_alike(probe["answers"], answers) else "it answers the same inputs differently"
    )


def _why_not_resumable(subject: _Subject, parts: OwnParts, start: StateDict) -> str | None:
    """Rehearse a resume: a new copy gets the state after one call, and both answer again."""
    reason = None
    with suppress(Exception):  # if it is broken, its first real call will say so
        stopped, resumed = _Trial(subject, parts, start), _Trial(subject, parts, start)
        before = outside_checksums(stopped.part)
        stopped.answers()
        changed = [n for n, now in outside_checksums(stopped.part).items() if now != before.get(n)]
        resumed.state.load_state_dict(copy.deepcopy(stopped.state.state_dict()))
        advice = "Make it a class, and keep its state and its generators in its attributes"
        if changed:
            reason = f"changes {changed[0]}, which is outside it and in no checkpoint. {advice}"
        elif problems := [*stopped.state.problems, *resumed.state.problems]:
            reason = problems[0]
        elif not are_alike(stopped.answers(), resumed.answers()):
            reason = f"depends on something that is in no checkpoint. {advice}"
    return reason


class _Trial:
    """A copy of a part, beside a copy of the agent as the run began."""

    def __init__(self, subject: _Subject, parts: OwnParts, start: StateDict) -> None:
        self._around = stand_ins_for(parts.around, start["weights"])
        self.part = copy_of_part(subject.part, parts.around, self._around)
        self._question, self._rollout = subject.question, start["rollout"]
        self.state = PartState(subject.title, self.part, self._around)

    def answers(self, state: StateDict | None = None) -> Answers:
        state, rollout = copy.deepcopy((state, self._rollout))  # the part may write to them
        if state:
            self.state.load_state_dict(state)
        with repeatable():
            data = rollout_from_tree(rollout, self._around.agent)
            answers = self._question(self.part, self._around, data)
        return [answer.detach().clone() for answer in answers]
