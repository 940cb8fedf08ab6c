// An exported page's stand-in for the server: it answers from the ONNX model that the page holds.

import { Refusal } from "../../web/page/asking.js";
import { $ } from "../../web/page/dom.js";
import { observationOf, positionAfter } from "./rules.js";
import { hostOf, loadRuntime } from "./runtime.js";

const { setup, model, runtime, gentle_slips: GENTLE_SLIPS } = JSON.parse($("data").textContent);
const ONLY_FATAL_LOGS = 4; // an error is thrown as well, and warnings are about its speed

let loaded = null; // { ort, session }
let lastRun = Promise.resolve();
const predictions = new Map(); // by the moves, since the page asks about a position several times

async function load() {
  const ort = await loadRuntime(runtime);
  ort.env.logLevel = "fatal";
  const bytes = Uint8Array.from(atob(model), (character) => character.charCodeAt(0));
  // Optimizing the graph takes seconds, and gains nothing for one position at a time.
  const options = { graphOptimizationLevel: "disabled", logSeverityLevel: ONLY_FATAL_LOGS };
  return { ort, session: await ort.InferenceSession.create(bytes, options) };
}

async function run(position) {
  try {
    const { ort, session } = (loaded ??= await load());
    const obs = observationOf(position, setup);
    const inputs = { obs: new ort.Tensor("float32", obs, [1, obs.length]) };
    if (session.inputNames.includes("action_mask")) {
      const legal = Uint8Array.from(position.stacks, (stack) => stack.length < setup.rows);
      inputs.action_mask = new ort.Tensor("bool", legal, [1, legal.length]);
    }
    const { logits, value } = await session.run(inputs);
    return { logits: [...logits.data], value: value.data[0] };
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal(`this browser can't run the agent: ${error.message ?? error}`);
  }
}

// A session takes one run at a time.
function predict(moves, position) {
  if (!predictions.has(moves)) {
    predictions.set(moves, lastRun.then(() => run(position)));
    lastRun = predictions.get(moves).catch(() => predictions.delete(moves));
  }
  return predictions.get(moves);
}

function sample(weights) {
  let total = 0;
  const totals = weights.map((weight) => (total += weight));
  const drawn = Math.random() * total;
  return totals.findIndex((sum) => sum > drawn);
}

function gently(policy, { stacks }) {
  const legal = stacks.map((stack) => Number(stack.length < setup.rows));
  const count = legal.filter(Boolean).length;
  return policy.map((share, column) => (1 - GENTLE_SLIPS) * share + (GENTLE_SLIPS * legal[column]) / count);
}

export async function ask(path, { signal } = {}, whileAway = () => {}) {
  const [route, query] = path.split("?");
  if (route === "setup") return setup;
  const question = new URLSearchParams(query);
  const words = question.get("moves").match(setup.columns < 10 ? /\S/g : /\S+/g) ?? [];
  const position = positionAfter(words.map(Number), setup);
  if (position.over) return position;
  if (!loaded) whileAway(`Loading from ${hostOf(runtime)}…`);
  const { logits, value } = await predict(question.get("moves"), position);
  signal?.throwIfAborted();
  const isGentle = question.get("strength") === "gentle";
  const policy = isGentle ? gently(logits.map(Math.exp), position) : logits.map(Math.exp);
  if (route === "move") return { column: 1 + (isGentle ? sample(policy) : logits.indexOf(Math.max(...logits))) };
  return { ...position, policy, value };
}
