"""Which reference players a game can afford. They all draw their moves, so their games differ."""

from c4ppo.envs.samples import pace_of, size_of
from c4ppo.envs.simulators import simulator_of
from c4ppo.games.game import Game

_GAMES_OF_A_MATCH, _SECONDS_FOR_A_MATCH = 128, 0.5
_SECONDS_FOR_MCTS, _SECONDS_FOR_A_LADDER, _SECONDS_TO_CHOOSE = 15, 15, 5e-5


def baselines_of(game: Game) -> tuple[str, ...]:
    """The cheap fixed players that every run meets, from the weakest up, so that runs compare."""
    if game.extras.baselines:
        return game.extras.baselines
    is_slow_to_branch = game.own_rules and not game.is_batched  # it may have to be replayed
    if game.has_hidden_information or game.has_chance or is_slow_to_branch:
        return "random", "greedy"
    size, budget = size_of(game), _SECONDS_FOR_A_MATCH * simulator_of(game).moves_a_second
    turns = _GAMES_OF_A_MATCH * size.length / 2
    depths = [depth for depth in (1, 2, 4) if turns * size.branching**depth <= budget]
    return "random", "greedy", *(f"minimax:{depth}" for depth in depths[-2:])


def ladder_of(game: Game) -> tuple[str, ...]:
    """Those that `eval` plays: the first and the last baselines, and as much search as is quick."""
    if game.extras.ladder:
        return game.extras.ladder
    baselines, size = baselines_of(game), size_of(game)
    moves_for_a_playout = _GAMES_OF_A_MATCH * size.length**2 / 4
    affordable = _SECONDS_FOR_MCTS * pace_of(game) / moves_for_a_playout
    can_search = not game.has_hidden_information and simulator_of(game).shows_chance
    searches = [f"mcts:{count}" for count in (1000, 100) if can_search and count <= affordable]
    return *baselines[:2], *baselines[2:][-1:], *searches[:1]


def games_for_ladder(game: Game, most: int) -> int:
    """Against each of its players: as many pairs as are quick."""
    seconds = len(ladder_of(game)) * size_of(game).length * (1 / pace_of(game) + _SECONDS_TO_CHOOSE)
    return min(most, 2 * max(1, int(_SECONDS_FOR_A_LADDER / seconds / 2)))
