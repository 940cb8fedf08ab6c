// The game: its state, what each control does to it, and whose turn follows.

import { keyOf, readAddress, writeAddress, written } from "./address.js";
import { capitalized, pause, Refusal } from "./asking.js";
import { makeBoard } from "./board.js";
import { $, add, COLOURS } from "./dom.js";
import { showNoReview, showReview } from "./review.js";
import { ask } from "./server.js";
import { visits } from "./visits.js";

const LEAST_REPLY_MS = 350; // longer than a double tap, whose second half would be a move
const LONGEST_WAIT_MS = 1000; // for which a move is kept that was made before the server's answer
const DOUBLE_CLICK_MS = 500;
const setup = await askForSetup();
if (!setup.has_search) for (const option of document.querySelectorAll("option.needs-search")) option.remove();
const board = makeBoard(setup, drop);

let game = readAddress(setup);
let position = null; // null while the server has not answered for `game.moves`
let lastReview = null;
let advice = null; // a hint or a review's best move, as { moves, column }
let earlyMove = null;
let failure = null;
let branchedAt = -Infinity; // when a click last played on from a review
let requests = new AbortController();

const isYours = (moves) => moves.length % 2 === game.seat;
const canMove = () => position !== null && !position.over && !game.isPasted && isYours(game.moves);
const isReviewing = () => setup.has_search && (game.isPasted || game.shownPly !== null || Boolean(position?.over));
const shownPly = () => game.shownPly ?? game.moves.length;
const hasNetwork = () => setup.opponents[game.opponent].has_network;
const isLookingBack = () => game.isPasted || shownPly() < game.moves.length;
const canUndo = () => (isLookingBack() ? shownPly() > 0 : game.moves.length > game.seat);
const canBranch = () => position !== null && isLookingBack() && !(position.over && shownPly() === game.moves.length);
const shownMoves = () => game.moves.slice(0, shownPly());
const hasRoom = (column) => shownMoves().filter((move) => move === column).length < setup.rows;
const canReturn = () => Boolean(visits.state()?.followsAGame);
const hasReview = () => lastReview?.game === written(game.moves, setup) && lastReview.forfeited === (game.isForfeited && !position?.over);

function say(text, seat = null) {
  $("status").textContent = text;
  $("status").className = seat === null ? "" : `seat-${seat}`;
}

async function askForSetup() {
  for (;;) {
    try {
      return await ask("setup", {}, say);
    } catch (error) {
      tellFailure(error);
      await new Promise((resolve) => ($("retry").onclick = resolve));
      $("retry").hidden = true;
      say("Loading…");
    }
  }
}

function tellFailure(error) {
  if (!(error instanceof Refusal)) throw error;
  const sentence = `${capitalized(error.message)}.`;
  say(sentence);
  $("notice").textContent = sentence; // the status may have no room for all of it
  $("retry").hidden = false;
  return sentence;
}

function askAbout(route, moves, { signal } = requests) {
  const query = new URLSearchParams({ moves: written(moves, setup), strength: game.strength });
  if (game.isForfeited) query.set("forfeited", 1);
  if (game.opponent) query.set("snapshot", keyOf(setup.opponents[game.opponent]));
  return ask(`${route}?${query}`, { signal }, say);
}

function showFailure(error) {
  if (error.name === "AbortError") return;
  failure = tellFailure(error);
  if (isReviewing()) showNoReview(failure);
}

// Every change of the game comes through here. It cancels what was asked about the last position.
function change(changes, { isNew = false } = {}) {
  requests.abort();
  requests = new AbortController();
  const leavesAGame = isNew && (game.isPasted || game.moves.length > game.seat);
  game = { ...game, ...changes };
  position = earlyMove = failure = null;
  writeAddress(game, setup, leavesAGame);
  show();
  takeTurn(requests).catch(showFailure);
}

async function takeTurn(turn) {
  const { moves } = game;
  const agentMoved = moves.length > 0 && isYours(moves) && hasNetwork();
  const [now, before] = await Promise.all([askAbout("position", moves), agentMoved && askAbout("position", moves.slice(0, -1))]);
  turn.signal.throwIfAborted();
  position = now;
  if (!now.over && !game.isPasted) game.shownPly = null;
  show();
  if (isReviewing()) {
    if (!hasReview()) lastReview = await askAbout("review", moves);
    show();
  } else if (isYours(moves)) {
    board.showPolicy(before?.policy, before ? "The agent's policy for its last move" : "");
    if (performance.now() - earlyMove?.time < LONGEST_WAIT_MS) drop(earlyMove.column);
  } else if (!now.over) {
    board.showPolicy(now.policy, now.policy ? "The agent's policy for its next move" : "");
    const [{ column }] = await Promise.all([askAbout("move", moves), pause(LEAST_REPLY_MS)]);
    turn.signal.throwIfAborted();
    change({ moves: [...moves, column] });
  }
}

function show() {
  const isAtEnd = shownPly() === game.moves.length;
  const legal = (canMove() || canBranch()) ? board.columns.filter(hasRoom) : [];
  board.show(shownMoves(), { line: isAtEnd ? position?.line : [], legal });
  if (!isReviewing() && advice?.moves === written(game.moves, setup)) board.mark(advice.column, "advised");
  board.showPolicy(null);
  document.body.classList.toggle("reviewing", isReviewing());
  $("notice").textContent = game.lostOpponent ? `${game.lostOpponent} is no longer offered. You are playing ${setup.opponents[0].name}.` : game.remark;
  showStatus(isAtEnd);
  showValue();
  for (const name of ["opponent", "strength", "seat"]) $(name).value = game[name];
  $("undo").disabled = !canUndo();
  $("hint").disabled = !canMove();
  $("strength").disabled = !hasNetwork();
  $("return").hidden = !canReturn();
  $("retry").hidden = failure === null;
  $("keys").hidden = isReviewing();
  $("review-keys").hidden = !isReviewing();
  $("review").hidden = !isReviewing();
  $("opinion").hidden = isReviewing() || !hasNetwork();
  $("moves").textContent = game.moves.length ? `Moves: ${written(game.moves, setup)}` : "";
  $("first").disabled = $("back").disabled = shownPly() === 0;
  $("last").disabled = $("forward").disabled = isAtEnd;
  $("play-on").disabled = !position || (isAtEnd && position.over);
  if (isReviewing() && hasReview()) showReview(lastReview, shownPly(), board, stepTo);
  else showNoReview(failure);
}

function showStatus(isAtEnd) {
  const seat = shownPly() % 2;
  if (isAtEnd && game.isForfeited && !position?.over) return say(`${COLOURS[1 - seat]} wins by forfeit.`, 1 - seat);
  if (!isAtEnd || (game.isPasted && !position?.over)) return say(`${COLOURS[seat]} to move`, seat);
  if (!position?.over) return say(canMove() ? "Your move" : "Thinking…", seat);
  if (position.winner === null) return say("It is a draw.");
  const yours = position.winner === game.seat ? "You win!" : "The agent wins.";
  say(game.isPasted ? `${COLOURS[position.winner]} wins.` : yours, position.winner);
}

function showValue() {
  if (position?.value === undefined) {
    $("value").textContent = "–";
    return $("gauge").style.removeProperty("--share");
  }
  const yours = isYours(game.moves) ? position.value : -position.value;
  $("value").textContent = (yours < 0 ? "−" : "+") + Math.abs(yours).toFixed(2);
  $("gauge").style.setProperty("--share", `${50 + 50 * (game.seat ? -yours : yours)}%`);
}

function drop(column) {
  if (performance.now() - branchedAt < DOUBLE_CLICK_MS) return;
  if (!position && isYours(game.moves) && !isReviewing()) earlyMove = { column, time: performance.now() };
  if (!canMove() && !canBranch()) return;
  if (hasRoom(column)) return canBranch() ? playOn(column) : change({ moves: [...game.moves, column] });
  say(`Column ${column} is full. Your move`, shownPly() % 2);
  board.mark(column, "refused");
}

function undo() {
  if (isLookingBack()) stepTo(shownPly() - 1);
  else if (canUndo()) change({ moves: game.moves.slice(0, isYours(game.moves) ? -2 : -1), shownPly: null });
}

async function hint() {
  if (!canMove() || !setup.has_search) return;
  board.showPolicy(null, "Looking for a hint…");
  const { column } = await askAbout("hint", game.moves);
  advice = { moves: written(game.moves, setup), column };
  show();
  board.showPolicy(null, `Hint: play ${column}`);
}

function begin(changes) {
  $("paste-fault").textContent = "";
  advice = null;
  change({ moves: [], isPasted: false, isForfeited: false, remark: "", shownPly: null, lostOpponent: null, ...changes }, { isNew: true });
  if (!document.body.classList.contains("in-notebook")) scrollTo(0, 0); // on a phone the buttons are below the board
}

function stepTo(ply) {
  const within = Math.max(0, Math.min(game.moves.length, ply));
  if (within === shownPly()) return;
  game.shownPly = within;
  writeAddress(game, setup, false);
  show();
}

// In your own game you keep your side. In a pasted one you take the side that is to move.
function playOn(...played) {
  const moves = shownMoves();
  const best = hasReview() && lastReview.moves[moves.length]?.best;
  begin({ moves: [...moves, ...played], seat: game.isPasted ? moves.length % 2 : game.seat });
  if (played.length) branchedAt = performance.now();
  if (best) advice = { moves: written(moves, setup), column: best };
}

async function reviewPasted(event) {
  event.preventDefault();
  try {
    const { moves, remark, forfeited } = await ask("game", { method: "POST", body: $("pasted").value });
    $("pasted").value = "";
    document.activeElement.blur(); // so that the arrow keys step through the game
    begin({ moves, isPasted: true, isForfeited: forfeited, remark });
  } catch (error) {
    $("paste-fault").textContent = capitalized(error.message);
    $("paste-fault").scrollIntoView({ block: "nearest" });
  }
}

const step = (by) => (isReviewing() ? stepTo(shownPly() + by) : board.moveFocus(by));
const ACTIONS = {
  undo,
  hint: () => hint().catch(showFailure),
  new: () => begin(),
  retry: () => change({}),
  return: () => visits.back(),
  first: () => stepTo(0),
  back: () => step(-1),
  forward: () => step(1),
  last: () => stepTo(game.moves.length),
  "play-on": () => playOn(),
};
const KEYS = { u: undo, h: ACTIONS.hint, n: ACTIONS.new, arrowleft: ACTIONS.back, arrowright: ACTIONS.forward };
for (let column = 1; column <= setup.columns; column++) KEYS[column] = () => drop(column);

document.onkeydown = (event) => {
  // A list keeps the focus after a choice, and would take these keys for another choice.
  if (event.target.matches("textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const isHeld = event.repeat && !key.startsWith("arrow"); // a key that is held acts once
  const green = isReviewing() && hasReview() && lastReview.moves[shownPly()]?.best;
  // The buttons that step through a review keep the focus, but the arrows do their work.
  if (key === "enter" && green && !isHeld && event.target.matches("body, #review .row button, #blunders .shown")) {
    event.preventDefault();
    return drop(green);
  }
  if (KEYS[key] || (isHeld && key === "enter")) event.preventDefault();
  if (!isHeld) KEYS[key]?.();
};
for (const [id, action] of Object.entries(ACTIONS)) $(id).onclick = action;
$("seat").onchange = () => begin({ seat: Number($("seat").value) });
$("opponent").onchange = () => change({ opponent: Number($("opponent").value), lostOpponent: null });
$("strength").onchange = () => change({ strength: $("strength").value });
$("paste").onsubmit = reviewPasted;
$("pasted").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("paste").requestSubmit(); // Enter alone starts a line
};
visits.onReturn(() => {
  $("paste-fault").textContent = "";
  change(readAddress(setup));
});

$("title").textContent = `Connect ${["Three", "Four", "Five", "Six"][setup.connect - 3] ?? setup.connect}`;
document.title = `${$("title").textContent} · ${setup.opponents[0].name}`;
document.body.classList.toggle("without-search", !setup.has_search);
$("about").textContent = setup.about ?? "";
$("digits").textContent = `1–${Math.min(9, setup.columns)}`;
setup.opponents.forEach(({ name }, value) => add($("opponent"), "option", { textContent: name, value }));
change({});
