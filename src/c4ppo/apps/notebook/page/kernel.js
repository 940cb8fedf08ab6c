// A notebook's stand-in for the server: it asks Python, by way of the widget around this frame.

import { Refusal, withPatience } from "../../web/page/asking.js";

const PATIENCE_MS = 3000;
const NO_ANSWER = "Python does not answer. If it is busy, try again later. If it has restarted, run this cell again";
const waiting = new Map(); // by a question's id, what to do with its reply

export const tellWidget = (message) => parent.postMessage(message, "*");

export async function ask(path, { signal } = {}, whileAway = () => {}) {
  const id = Math.random(); // all the views of a widget get all its replies
  const timer = setTimeout(() => signal?.aborted || whileAway("Waiting for Python…"), PATIENCE_MS);
  const replied = new Promise((resolve) => waiting.set(id, resolve));
  tellWidget({ id, path });
  const reply = await withPatience(() => replied, NO_ANSWER, path.startsWith("review") ? 4 : 1).catch(({ message }) => ({ refusal: message }));
  clearTimeout(timer);
  waiting.delete(id);
  signal?.throwIfAborted();
  if (reply.refusal) throw new Refusal(reply.refusal);
  return reply.answer;
}

addEventListener("message", ({ source, data }) => source === parent && waiting.get(data.id)?.(data));
document.body.classList.add("in-notebook");
new ResizeObserver(() => tellWidget({ height: Math.ceil(document.body.getBoundingClientRect().height) })).observe(document.body);
