// What all ways of asking share: the server's, an exported page's and a notebook's.

// A question that has no answer. Its message is for the person.
export class Refusal extends Error {}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);

let patienceMs = 15_000;

// Waits for `work`, which is given a signal that tells it when to give up. Each time that the
// wait is in vain, the next is twice as long, so that a slow answer gets through in the end.
export async function withPatience(work, excuse, times = 1) {
  const givingUp = new AbortController();
  let timer;
  const timeout = new Promise((_, reject) => {
    timer = setTimeout(() => {
      patienceMs *= 2;
      reject(new Refusal(excuse));
      givingUp.abort();
    }, times * patienceMs);
  });
  try {
    return await Promise.race([work(givingUp.signal), timeout]);
  } finally {
    clearTimeout(timer);
  }
}
