// Any game: its board of cells or its own drawing, and a button for each other move. Python keeps the game.

import { capitalized, pause, Refusal } from "./asking.js";
import { showCells } from "./cells.js";
import { $, add } from "./dom.js";
import { ask } from "./server.js";

const LEAST_REPLY_MS = 350; // longer than a double tap, whose second half would be a move

let isWaiting = false;
let version = null;

const say = (text) => ($("status").textContent = text);
const move = (action) => act(`move?action=${action}&version=${version}`);

function captionOf({ board, moves, policy, hint }) {
  const isShaded = Boolean(policy && board?.cell_moves);
  if (hint === undefined) return isShaded ? "Shaded: the agent's policy for its last move" : "";
  const { name } = moves.find(({ action }) => action === hint);
  return `Hint: play ${name}${isShaded ? ". Shaded: the agent's policy in your place" : ""}`;
}

function showChoices({ board, moves, hint }) {
  const hadFocus = $("choices").contains(document.activeElement);
  // Where only some cells are moves, those may stand for something else, such as their columns.
  const firstButton = board?.cell_moves === board?.pieces.length ? (board?.cell_moves ?? 0) : 0;
  $("choices").replaceChildren();
  for (const { action, name } of moves.filter(({ action }) => action >= firstButton)) {
    add($("choices"), "button", { textContent: name, className: action === hint ? "advised" : "", onclick: () => move(action) });
  }
  if (hadFocus) ($("choices").firstChild ?? $("new")).focus({ preventScroll: true });
}

function show(view) {
  version = view.version;
  document.title = $("title").textContent = view.title;
  $("cells").hidden = !view.board;
  $("drawing").hidden = !view.text;
  $("picture").hidden = !view.picture;
  if (view.board) showCells(view, move);
  if (view.picture) $("picture").src = view.picture;
  $("drawing").textContent = view.text ?? "";
  showChoices(view);
  $("caption").textContent = captionOf(view);
  $("events").textContent = view.events.join("\n");
  $("notice").textContent = view.notice ?? "";
  $("undo").disabled = !view.can_undo;
  $("hint").disabled = !view.moves.length;
  $("seat").value = view.seat;
  if (view.board) ["First, as black", "Second, as white"].forEach((text, seat) => ($("seat").options[seat].textContent = text));
  say(view.status);
}

async function act(path) {
  if (isWaiting) return;
  isWaiting = $("retry").hidden = true;
  say("Thinking…");
  try {
    const [view] = await Promise.all([ask(path, { method: "POST" }, say), pause(LEAST_REPLY_MS)]);
    show(view);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    say("Stopped");
    $("notice").textContent = `${capitalized(error.message)}.`;
    $("retry").hidden = false;
  } finally {
    isWaiting = false;
  }
}

$("undo").onclick = () => act(`undo?version=${version}`);
$("hint").onclick = () => act(`hint?version=${version}`);
$("retry").onclick = () => act("view");
$("new").onclick = $("seat").onchange = () => {
  if (!document.body.classList.contains("in-notebook")) scrollTo(0, 0); // on a phone the buttons are below the board
  act(`new?seat=${$("seat").value}`);
};
act("view");
