// The board, and the row of column numbers and policy under it.

import { $, add, COLOURS } from "./dom.js";

export function makeBoard(rules, onDrop) {
  const numbers = Array.from({ length: rules.columns }, (_, index) => index + 1);
  const columns = numbers.map((column) =>
    add($("board"), "button", {
      className: "column",
      onclick: () => onDrop(column),
      onanimationend: (event) => event.target.classList.remove("refused"),
    }),
  );
  const cells = columns.map((column) => Array.from({ length: rules.rows }, () => add(column, "span", { className: "cell" })));
  const bars = numbers.map(() => add($("policy"), "div"));
  for (const size of ["rows", "columns"]) document.body.style.setProperty(`--${size}`, rules[size]);

  return {
    columns: numbers,

    // It needs no answer from the server, so that every move and undo shows at once.
    show(moves, { line = [], legal = [] } = {}) {
      columns.forEach((button, index) => {
        const plies = moves.flatMap((move, ply) => (move === index + 1 ? [ply] : []));
        cells[index].forEach((cell, row) => {
          cell.className = row < plies.length ? `cell seat-${plies[row] % 2}` : "cell";
          cell.classList.toggle("last", plies[row] === moves.length - 1);
        });
        const stack = plies.map((ply) => COLOURS[ply % 2].toLowerCase());
        button.className = "column";
        button.ariaLabel = `Column ${index + 1}: ${stack.join(", ") || "empty"}`;
        button.ariaDisabled = !legal.includes(index + 1);
      });
      for (const [column, row] of line) cells[column - 1][row - 1].classList.add("winning");
    },

    mark(column, kind) {
      columns[column - 1].classList.add(kind);
    },

    showPolicy(policy, caption = "") {
      bars.forEach((bar, index) => {
        const share = `${Math.round(100 * (policy?.[index] ?? 0))}%`;
        bar.style.setProperty("--share", share);
        bar.textContent = !policy ? "" : share === "0%" && policy[index] > 0 ? "<1%" : share;
      });
      $("caption").textContent = caption;
    },

    // Enter presses the column that has the focus, so that has to be the green one.
    keepFocusOn(column) {
      if (columns.includes(document.activeElement)) columns[column - 1].focus({ preventScroll: true });
    },

    moveFocus(step) {
      const focused = columns.indexOf(document.activeElement);
      columns[focused < 0 ? rules.columns >> 1 : (focused + step + rules.columns) % rules.columns].focus();
    },
  };
}
