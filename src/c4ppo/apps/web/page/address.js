// The whole game is in the page's address, so that it survives a reload and can be shared.

import { visits } from "./visits.js";

export const written = (moves, setup) => moves.join(setup.columns < 10 ? "" : " ");

// A snapshot is named without its rating, which changes while its run trains.
export const keyOf = (opponent) => opponent.name.split(", rated")[0];

export function readAddress(setup) {
  const given = new URLSearchParams(visits.address());
  const words = given.get("moves")?.match(setup.columns < 10 ? /[^\s,]/g : /[^\s,]+/g) ?? [];
  const strengths = [...document.getElementById("strength").options].map((option) => option.value);
  const isPasted = setup.has_search && given.has("pasted");
  return {
    moves: words.map((word) => Number(word) || word), // the server refuses what is no column
    seat: { first: 0, second: 1 }[given.get("seat")] ?? setup.seat,
    opponent: Math.max(0, setup.opponents.map(keyOf).indexOf(given.get("opponent"))),
    lostOpponent: setup.opponents.map(keyOf).includes(given.get("opponent")) ? null : given.get("opponent"),
    strength: strengths.includes(given.get("strength")) ? given.get("strength") : "normal",
    isPasted,
    isForfeited: isPasted && given.has("forfeited"),
    remark: visits.state()?.remark ?? "",
    shownPly: setup.has_search && /^\d+$/.test(given.get("ply")) ? Math.min(words.length, Number(given.get("ply"))) : null,
  };
}

// A new game gets an entry of its own in the history, so that there is a way back to the last.
export function writeAddress(game, setup, isNew) {
  const fields = new URLSearchParams({ moves: written(game.moves, setup), seat: ["first", "second"][game.seat] });
  if (game.opponent) fields.set("opponent", keyOf(setup.opponents[game.opponent]));
  if (game.strength !== "normal") fields.set("strength", game.strength);
  if (game.isPasted) fields.set("pasted", 1);
  if (game.isForfeited) fields.set("forfeited", 1);
  if (game.shownPly !== null) fields.set("ply", game.shownPly);
  if (isNew) visits.push(`${fields}`, { followsAGame: true, remark: game.remark });
  else visits.replace(`${fields}`, { ...visits.state(), remark: game.remark });
}
