// Any game: its own drawing, and a button for each legal move. Python keeps the game.

import { capitalized, pause, Refusal } from "../../web/page/asking.js";
import { $, add } from "../../web/page/dom.js";
import { ask } from "./kernel.js";

const LEAST_REPLY_MS = 350; // longer than a double tap, whose second half would be a move

let isWaiting = false;

const say = (text) => ($("status").textContent = text);

function show(view) {
  const hadFocus = $("choices").contains(document.activeElement);
  $("title").textContent = view.title;
  $("drawing").textContent = view.text ?? "";
  $("drawing").hidden = !view.text;
  $("picture").hidden = !view.picture;
  if (view.picture) $("picture").src = view.picture;
  $("events").textContent = view.events.join(" ");
  $("choices").replaceChildren();
  for (const { action, name } of view.moves) {
    add($("choices"), "button", { textContent: name, onclick: () => act(`move?action=${action}&step=${view.step}`) });
  }
  if (hadFocus) ($("choices").firstChild ?? $("new")).focus({ preventScroll: true });
  $("undo").disabled = !view.can_undo;
  $("seat").value = view.seat;
  say(view.status);
}

async function act(path) {
  if (isWaiting) return;
  isWaiting = true;
  say("Thinking…");
  try {
    const [view] = await Promise.all([ask(path, {}, say), pause(LEAST_REPLY_MS)]);
    show(view);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    say(`${capitalized(error.message)}.`);
  } finally {
    isWaiting = false;
  }
}

$("undo").onclick = () => act("undo");
$("new").onclick = $("seat").onchange = () => act(`new?seat=${$("seat").value}`);
act("view");
