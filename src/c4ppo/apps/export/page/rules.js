// The rules of the board, for a page that has no server. Columns and rows count from 1.

import { Refusal } from "../../web/page/asking.js";

const DIRECTIONS = [[1, 0], [0, 1], [1, 1], [1, -1]];

// Its `stacks` hold the seats of each column's stones, from the bottom up.
export function positionAfter(moves, { rows, columns, connect }) {
  const stacks = Array.from({ length: columns }, () => []);
  let line = [];
  moves.forEach((column, ply) => {
    if (line.length || !(stacks[column - 1]?.length < rows)) throw new Refusal("this is not a game");
    const row = stacks[column - 1].push(ply % 2);
    line = DIRECTIONS.map((direction) => runThrough(stacks, column, row, direction)).filter((run) => run.length >= connect).flat();
  });
  const seat = moves.length % 2;
  return { stacks, seat, line, winner: line.length ? 1 - seat : null, over: line.length > 0 || moves.length === rows * columns };
}

// The unbroken stones of one colour along a direction, on both sides of this one.
function runThrough(stacks, column, row, [right, up]) {
  const seatAt = (steps) => stacks[column - 1 + steps * right]?.[row - 1 + steps * up];
  let steps = 0;
  while (seatAt(steps - 1) === seatAt(0)) steps--;
  const cells = [];
  for (; seatAt(steps) === seatAt(0); steps++) cells.push([column + steps * right, row + steps * up]);
  return cells;
}

// The model's input: planes of the first player's, the second's and the empty cells; then the seat.
export function observationOf({ stacks, seat }, { rows }) {
  const cells = Array.from({ length: rows }, (_, row) => stacks.map((stack) => stack[row])).flat();
  const planes = [0, 1, undefined].flatMap((owner) => cells.map((cell) => cell === owner));
  return Float32Array.from([...planes, seat === 0, seat === 1], Number);
}
