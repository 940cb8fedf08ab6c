"""A walk with rules of its own. It imports nothing from c4ppo, so the two can't share a fault."""

from collections import Counter


def plain_walk(choose, seat, rows, columns, connect):
    """How many final positions the seat has won (1), drawn (0) and lost (-1).

    `choose` is given games, as tuples of columns, and returns the columns to follow in each.
    """
    results, games = Counter(), {((),) * columns: ()}
    for ply in range(rows * columns):
        if ply % 2 == seat:
            options = choose(list(games.values())) if games else []
        else:
            options = [[c for c in range(columns) if len(board[c]) < rows] for board in games]
        following = {}
        for (board, game), moves in zip(games.items(), options, strict=True):
            for move in moves:
                assert len(board[move]) < rows
                after = (*board[:move], (*board[move], ply % 2), *board[move + 1 :])
                following[after] = (*game, move)
        games = {b: game for b, game in following.items() if not _wins(b, game[-1], connect)}
        results[1 if ply % 2 == seat else -1] += len(following) - len(games)
    results[0] = len(games)
    return +results


def _wins(board, column, connect):
    row, owner = len(board[column]) - 1, board[column][-1]

    def run(right, up):
        x, y, length = column + right, row + up, 0
        while 0 <= x < len(board) and 0 <= y < len(board[x]) and board[x][y] == owner:
            x, y, length = x + right, y + up, length + 1
        return length

    directions = (1, 0), (0, 1), (1, 1), (1, -1)
    return any(1 + run(x, y) + run(-x, -y) >= connect for x, y in directions)
