// A game's review: the graph, the list of blunders, and the verdict on the move that comes next.

import { $, add, COLOURS } from "./dom.js";

const WIDTH = 240, MIDDLE = 40, REACH = 28, MARGIN = 6;
const JUDGES = { solver: "Judged by the exact solver.", search: "Judged by search, which may be wrong." };

const moverOf = (move) => COLOURS[(move.ply - 1) % 2];

function draw(tag, attributes, text = "") {
  const shape = $("graph").appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
}

function drawGraph(moves, shownPly, stepTo) {
  const step = (WIDTH - 2 * MARGIN) / moves.length;
  const x = (ply) => MARGIN + ply * step;
  const y = (evaluation) => MIDDLE - REACH * evaluation;
  $("graph").replaceChildren();
  // Each move is a bar: up where red stands better after it, and down where yellow does.
  for (const { ply, evaluation } of moves) {
    const [top, height] = [y(Math.max(0, evaluation)), REACH * Math.abs(evaluation)];
    draw("rect", { class: `area seat-${Number(evaluation < 0)}`, x: x(ply - 1), y: top, width: 0.9 * step, height });
  }
  draw("line", { class: "level", x1: 0, x2: WIDTH, y1: MIDDLE, y2: MIDDLE });
  draw("line", { class: "cursor", x1: x(shownPly), x2: x(shownPly), y1: y(1), y2: y(-1) });
  for (const move of moves.filter((move) => move.mistake)) {
    draw("circle", { class: "blunder", cx: x(move.ply - 0.55), cy: y(0.85 * move.evaluation), r: 3.5 });
  }
  draw("text", { x: MARGIN, y: 9 }, "Red wins");
  draw("text", { x: MARGIN, y: 2 * MIDDLE - 3 }, "Yellow wins");
  $("graph").onclick = ({ clientX }) => {
    const { left, width } = $("graph").getBoundingClientRect();
    stepTo(Math.floor((((clientX - left) / width) * WIDTH - MARGIN) / step));
  };
}

function verdictOn(move) {
  const played = `Move ${move.ply}: ${moverOf(move).toLowerCase()} played ${move.played}`;
  if (move.mistake) return `${played}, a blunder that turns a ${move.before} into a ${move.after}. Best was ${move.best}.`;
  if (move.verdict === "best") return `${played}, the best move.`;
  if (move.hastens) return `${played}, which hastens the loss. ${move.best} would have lasted ${move.hastens} more of its moves.`;
  return `${played}, which keeps the outcome, a ${move.after}. Best was ${move.best}.`;
}

function summaryOf(review) {
  if (review.moves.some((move) => move.mistake)) return "Choose a blunder, or step back through the game.";
  if (!review.lost_from_the_start) return "No move changed the outcome.";
  const [winner, loser] = review.result > 0 ? COLOURS : COLOURS.toReversed();
  const hastening = review.most_hastening_ply ? ` Move ${review.most_hastening_ply} hastened the loss most.` : "";
  if (review.judge === "search") return `As far as search can tell, ${loser.toLowerCase()} was lost from the start.`;
  return `For ${loser.toLowerCase()} the game was lost from the start. ${winner} wins with best play, and never slipped.${hastening}`;
}

export function showReview(review, shownPly, board, stepTo) {
  const { moves, judge } = review;
  drawGraph(moves, shownPly, stepTo);
  const isListed = (move) => move.mistake || move.ply === review.most_hastening_ply;
  const list = JSON.stringify(moves.filter(isListed));
  if ($("blunders").dataset.list !== list) { // or a button would lose the focus when it is pressed
    $("blunders").dataset.list = list;
    $("blunders").replaceChildren();
    for (const move of moves.filter(isListed).toReversed()) {
      const effect = move.mistake ? `${move.before} → ${move.after}` : "hastened the loss";
      const textContent = `● Move ${move.ply}, ${moverOf(move).toLowerCase()}: ${effect}`;
      add($("blunders"), "button", { textContent, onclick: () => stepTo(move.ply - 1) });
    }
  }
  moves.filter(isListed).toReversed().forEach(({ ply }, index) => $("blunders").children[index].classList.toggle("shown", ply - 1 === shownPly));
  $("judge").textContent = JUDGES[judge];
  const next = moves[shownPly];
  $("verdict").textContent = next ? verdictOn(next) : summaryOf(review);
  if (next) board.mark(next.best, "advised");
  if (next) board.keepFocusOn(next.best);
  if (next && isListed(next)) board.mark(next.played, "blunder");
  board.showPolicy(null, next ? `Choose green to play the best move${isListed(next) ? ". Grey was played" : ""}` : "");
}

export function showNoReview(reason) {
  $("graph").replaceChildren();
  $("blunders").replaceChildren();
  $("blunders").dataset.list = $("judge").textContent = "";
  $("verdict").textContent = reason ?? "Reviewing the game…";
}
