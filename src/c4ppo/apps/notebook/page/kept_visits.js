// A notebook's stand-in for the browser's history, which belongs to the notebook itself.
// The widget keeps the latest address, since a frame starts anew whenever its cell is moved.

import { ask, tellWidget } from "./kernel.js";

const entries = [{ address: await ask("address"), state: null }];
let onReturn = null;

function push(address, state) {
  entries.push({ address, state });
  tellWidget({ address });
}

export const visits = {
  address: () => entries.at(-1).address,
  state: () => entries.at(-1).state,
  push,
  replace(address, state) {
    entries.pop();
    push(address, state);
  },
  back() {
    entries.pop();
    onReturn();
  },
  onReturn: (handler) => (onReturn = handler),
};
