"""Looking ahead in any game with nothing hidden. Plain Connect Four has far faster code."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from c4ppo.agents.agent import Agent
from c4ppo.agents.players.player import Turn
from c4ppo.agents.search.engine import SearchResult
from c4ppo.envs.states import State, child_of, observe, openspiel_rules, state_after
from c4ppo.games.game import NO_MOVE, Game
from c4ppo.support.errors import InputError

_EXPLORATION, _FIRST_SIMULATIONS = 1.5, 8
_MAX_LEAVES = 7**8


def turn_of(game: Game, states: Sequence[State], generator: torch.Generator) -> Turn:
    def moves_of(state: State) -> torch.Tensor:
        made = (
            [] if game.hides else [step.action for step in state.full_history() if step.player >= 0]
        )
        return torch.tensor(made + [NO_MOVE] * (game.max_moves + 1 - len(made)))

    moves = torch.stack(list(map(moves_of, states)))
    return Turn(game, *observe(game, states), moves, generator, None if game.hides else [*states])


def states_of(turn: Turn, who: str) -> list[State]:
    game = turn.game
    openspiel_rules(game, who)
    if game.hides:
        raise InputError(f"{who} would see what {game.name} hides from a player")
    if game.has_chance and not turn.states:
        raise InputError(f"{who} needs the chance events of {game.name}, which a rollout lacks")
    return turn.states or [state_after(game, moves, who) for moves in turn.moves.tolist()]


def minimax_scores(game: Game, state: State, depth: int) -> list[float]:
    """Each move's payoff within `depth` plies, with a little more for a quicker win."""
    if game.has_chance:
        raise InputError(f"minimax can't weigh the chance events of {game.name}: use mcts")
    if len(state.legal_actions()) ** depth > _MAX_LEAVES:
        raise InputError(f"minimax:{depth} is too deep for {game.name}: lower its depth")
    mover, scores = state.current_player(), [-math.inf] * game.num_actions

    def worth(node: State, left: int) -> float:
        if not left or node.is_terminal():
            return node.returns()[mover] * (1 + left / 1000)
        choose = max if node.current_player() == mover else min
        return choose(worth(child_of(node, move), left - 1) for move in node.legal_actions())

    for move in state.legal_actions():
        scores[move] = worth(child_of(state, move), depth - 1)
    return scores


def mcts_moves(turn: Turn, simulations: int, seed: int) -> list[int]:
    """By random playouts. Rules in Python crash OpenSpiel's C++ bot, and get its slower one."""
    import pyspiel

    from c4ppo.envs.backends.openspiel_names import is_written_in_python

    states, rules = states_of(turn, "mcts"), _with_last_payoffs(turn.game, "mcts")
    exploration = 2.0 * turn.game.payoff_scale
    if isinstance(states[0], pyspiel.State) and not is_written_in_python(rules):
        playouts = pyspiel.RandomRolloutEvaluator(1, seed)
        bot = pyspiel.MCTSBot(rules, playouts, exploration, simulations, 1000, True, seed, False)
        return [bot.step(state) for state in states]
    from open_spiel.python.algorithms import mcts

    chance = np.random.RandomState(seed)
    playouts = mcts.RandomRolloutEvaluator(1, chance)
    bot = mcts.MCTSBot(rules, exploration, simulations, playouts, random_state=chance)
    return [bot.mcts_search(state).best_child().action for state in states]


class _Evaluator:
    """A network, as OpenSpiel's MCTS asks one."""

    def __init__(self, agent: Agent, game: Game) -> None:
        self._agent, self._game = agent, game
        self._known: dict[tuple[int, ...], tuple[list[float], float]] = {}

    def evaluate(self, state: State) -> np.ndarray:
        if state.is_terminal():
            return np.array(state.returns())
        if state.is_chance_node():
            outcomes, chances = zip(*state.chance_outcomes(), strict=True)
            draw = np.random.default_rng(len(self._known))
            return self.evaluate(child_of(state, draw.choice(outcomes, p=chances)))
        return self._ask(state)[1] * np.where(np.arange(2) == state.current_player(), 1, -1)

    def prior(self, state: State) -> list[tuple[int, float]]:
        if state.is_chance_node():
            return state.chance_outcomes()
        (policy, _), moves, mover = self._ask(state), state.legal_actions(), state.current_player()
        # PUCT might never try a win at once that the policy does not expect.
        wins = [m for m in moves if child_of(state, m).returns()[mover] == self._game.payoff_scale]
        return [(move, 1.0 if move in wins else policy[move]) for move in moves]

    def _ask(self, state: State) -> tuple[list[float], float]:
        if (key := tuple(state.history())) not in self._known:
            obs, legal = observe(self._game, [state])
            found = self._agent.infer(
                self._agent.compute_features(obs.to(self._agent.device)), legal
            )
            self._known[key] = found.log_probs[0].exp().tolist(), found.values.item()
        return self._known[key]


def search(
    agent: Agent, game: Game, state: State, simulations: int | None, seconds: float | None
) -> SearchResult:
    """OpenSpiel's MCTS, by PUCT. It can't go on with a tree, so a timed search starts over."""
    from open_spiel.python.algorithms import mcts

    rules, evaluator = _with_last_payoffs(game, "search"), _Evaluator(agent, game)
    count, deadline = simulations or _FIRST_SIMULATIONS, time.monotonic() + (seconds or 0)
    while True:
        started = time.monotonic()
        root = mcts.MCTSBot(
            rules,
            _EXPLORATION * game.payoff_scale,
            count + 1,  # the first only evaluates the root
            evaluator,
            random_state=np.random.RandomState(0),
            child_selection_fn=mcts.SearchNode.puct_value,
        ).mcts_search(state)
        if root.outcome is not None or 3 * time.monotonic() - 2 * started > deadline:
            return _result(root, game)
        count *= 2


def _result(root: Any, game: Game) -> SearchResult:
    line, node, weights = [], root, np.zeros(game.num_actions)
    while node.children and node.children[0].player >= 0 and node.explore_count > 1:
        line.append((node := node.best_child()).action)
    for child in root.children:
        weights[child.action] = (
            child.explore_count if root.outcome is None else child.action == line[0]
        )
    value, proven = root.total_reward / root.explore_count, None
    if root.outcome is not None:
        value = root.outcome[root.player]
        proven = "win" if value > 0 else "loss" if value else "draw"
    shares = (weights / weights.sum()).tolist()
    return SearchResult(line[0], shares, float(value), line, proven, root.explore_count - 1)


def _with_last_payoffs(game: Game, who: str) -> Any:
    rules = openspiel_rules(game, who)
    if rules.get_type().reward_model.name != "TERMINAL":
        raise InputError(f"{who} needs a game that pays only at its end, unlike {game.name}")
    return rules
