// A board of cells, each of which is a button. The buttons stay, so that the focus does.

import { $, add } from "./dom.js";

const STONES = ["black", "white"];

function layOut({ rows, columns, hexagonal, has_labels: hasLabels, pieces }) {
  const width = columns + (hexagonal ? (rows - 1) / 2 : 0);
  document.body.style.setProperty("--rows", rows);
  document.body.style.setProperty("--columns", width);
  $("cells").classList.toggle("hexagonal", hexagonal);
  $("cells").classList.toggle("labelled", hasLabels);
  pieces.forEach((_, cell) => {
    const [row, column] = [Math.floor(cell / columns), cell % columns];
    const place = () => ({ style: `grid-area: ${row + 1} / ${2 * column + 1 + (hexagonal ? row : 0)} / auto / span 2` });
    add($("cells"), "button", place());
    if (hasLabels && row === 0) add($("cells"), "small", { ...place(), className: "above", textContent: String.fromCharCode(97 + column) });
    if (hasLabels && column === 0) add($("cells"), "small", { ...place(), className: "beside", textContent: row + 1 });
  });
}

export function showCells({ board, moves, policy, hint }, onMove) {
  if (!$("cells").children.length) layOut(board);
  const names = new Map(moves.filter(({ action }) => action < board.cell_moves).map(({ action, name }) => [action, name]));
  $("cells").querySelectorAll("button").forEach((button, cell) => {
    const [owner, symbol] = board.pieces[cell];
    const share = cell < board.cell_moves ? (policy?.[cell] ?? 0) : 0;
    const place = names.get(cell) ?? `Row ${Math.floor(cell / board.columns) + 1}, column ${(cell % board.columns) + 1}`;
    button.className = `square${board.last.includes(cell) ? " last" : ""}${hint === cell && names.has(cell) ? " advised" : ""}`;
    button.style.setProperty("--share", `${Math.round(75 * Math.sqrt(share))}%`); // so that a small share shows too
    button.ariaLabel = `${place}: ${[STONES[owner], symbol].filter(Boolean).join(" ") || "empty"}`;
    button.title = [names.get(cell), share >= 0.005 && `${Math.round(100 * share)}%`].filter(Boolean).join(", ");
    button.ariaDisabled = !names.has(cell);
    button.tabIndex = names.has(cell) ? 0 : -1;
    button.onclick = () => names.has(cell) && onMove(cell);
    button.replaceChildren();
    if (owner !== null || symbol) add(button, "span", { className: owner === null ? "piece" : `piece seat-${owner}`, textContent: symbol });
  });
}
