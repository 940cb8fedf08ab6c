// Asking the server. While it is away, a question about the game is asked again until it is back.

import { pause, Refusal, withPatience } from "./asking.js";

const RETRY_MS = 1000;

let knownSetup = null;

async function answerTo(route, options, timeout) {
  const signal = AbortSignal.any([timeout, options.signal].filter(Boolean));
  const response = await fetch(`api/${route}`, { ...options, signal });
  return [response, response.status < 500 ? await response.json() : { detail: "the server has failed" }];
}

// `whileAway` is given a text that tells the person what they are waiting for.
export async function ask(route, options = {}, whileAway = () => {}) {
  for (;;) {
    let response, answer;
    try {
      const excuse = "the server is taking too long to answer";
      [response, answer] = await withPatience((timeout) => answerTo(route, options, timeout), excuse, route.startsWith("review") ? 4 : 1);
    } catch (error) {
      options.signal?.throwIfAborted();
      if (error instanceof Refusal) throw error;
      if (options.method === "POST") throw new Refusal("the server does not answer");
      whileAway("The server does not answer. Trying again…");
      await pause(RETRY_MS);
      continue;
    }
    options.signal?.throwIfAborted();
    const setup = response.headers.get("X-Setup") ?? knownSetup;
    if (setup !== (knownSetup ??= setup)) {
      location.reload(); // other players are served now, and the game is in the address
      await new Promise(() => {});
    }
    if (response.ok) return answer;
    throw new Refusal(typeof answer.detail === "string" ? answer.detail : "this is not a game");
  }
}
