from functools import cache

import numpy as np
import pytest

from c4ppo.envs.simulators import simulator_of
from c4ppo.games.connect import exact, solver
from c4ppo.games.connect import solved as module
from c4ppo.games.connect.bitboard import after_moves, is_full, play, wins
from c4ppo.games.connect.game import CONNECT_FOUR, game_for
from c4ppo.games.connect.rules import STANDARD, Rules
from c4ppo.games.connect.solved import solved_positions


def own_scores(rules, moves, memory, exact=True, budget=10**9):
    memory.budget[0], scores = budget, np.zeros(rules.columns, np.int64)
    solver.score_moves(
        rules, memory, after_moves(rules, [m for m in moves if m >= 0]), exact, scores
    )
    return tuple(scores.tolist())


@pytest.mark.slow
@pytest.mark.parametrize("slots", [1009, 1_000_003])
def test_scores_are_bitbullys_however_small_the_table(slots):
    memory, shipped = solver.new_solver(STANDARD, slots), CONNECT_FOUR.extras.scored_positions()
    for moves in shipped.moves[1700 if slots > 10**6 else 2000 :: 10].tolist():
        assert own_scores(STANDARD, moves, memory) == exact.solve(STANDARD, moves)


@pytest.mark.parametrize(
    ("rows", "columns", "outcome"),
    [(4, 4, 0), (4, 5, 0), (4, 6, -1), (5, 4, 0), (5, 5, 0), (6, 4, 0)],
)
def test_small_boards_have_the_results_in_john_tromps_table(rows, columns, outcome):
    rules = Rules(rows, columns, 4)
    assert max(own_scores(rules, [], solver.new_solver(rules, 1_000_003), exact=False)) == outcome


@pytest.mark.parametrize("rules", [Rules(3, 4, 3), Rules(3, 3, 3), Rules(2, 5, 3)], ids=repr)
def test_scores_are_those_of_a_full_search(rules):
    @cache
    def scores(board):
        stones, found = (board.mover | board.opponent).bit_count(), []
        for after in (play(rules, board, column) for column in range(rules.columns)):
            if after.opponent == board.mover:
                found.append(solver.ILLEGAL)
            elif wins(rules, after):
                found.append((rules.cells + 1 - stones) // 2)
            else:
                found.append(0 if is_full(rules, after) else -max(scores(after)))
        return tuple(found)

    for moves in game_for(rules).extras.scored_positions().moves.tolist():
        assert exact.solve(rules, moves) == scores(after_moves(rules, [m for m in moves if m >= 0]))


@pytest.mark.slow
def test_board_of_64_bits_gives_a_position_and_its_mirror_image_the_same_scores():
    rules = Rules(7, 8, 4)
    memory, positions = solver.new_solver(rules, 100_003), game_for(rules).extras.scored_positions()
    for moves, known in list(zip(positions.moves.tolist(), positions.scores, strict=True))[-400:]:
        mirrored = [7 - move for move in moves if move >= 0]
        assert own_scores(rules, mirrored, memory, exact=False) == known[::-1]


def test_solver_gives_up_at_its_budget_and_is_still_right_afterwards():
    rules = Rules(4, 5, 4)
    memory = solver.new_solver(rules, 100_003)
    assert solver.UNSOLVED in own_scores(rules, [], memory, budget=500)
    assert own_scores(rules, [], memory) == own_scores(rules, [], solver.new_solver(rules, 100_003))
    with pytest.raises(exact.UnsolvedError, match="44 is too early"):
        exact.solve(Rules(7, 8, 4), [3, 3], nodes=1000)


def test_solved_set_covers_a_small_boards_whole_game_and_says_how_much_of_a_large_ones():
    assert game_for(Rules(4, 4, 4)).extras.scored_positions().sets[0] == "0-5 stones"
    large = game_for(Rules(7, 8, 4)).extras.scored_positions()
    fewest = int((large.moves >= 0).sum(1).min())
    assert fewest > 10 and large.sets[0].startswith(f"{fewest}-") and len(set(large.sets)) == 3


def test_solved_set_is_cached_and_is_solved_again_if_the_cache_is_damaged(monkeypatch, tmp_path):
    monkeypatch.setattr(module, "user_cache_path", lambda name: tmp_path / name)
    load, game = solved_positions.__wrapped__, simulator_of(game_for(Rules(3, 4, 3)))
    first = load(game)
    [file] = (tmp_path / "c4ppo").iterdir()
    file.write_bytes(file.read_bytes()[:-8] + b"damaged!")
    again = load(game)
    monkeypatch.setattr(module, "_solve_from_the_end", None)
    assert first.scores == again.scores == load(game).scores
