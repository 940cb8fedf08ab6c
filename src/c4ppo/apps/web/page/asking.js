// What all ways of asking share: the server's, an exported page's and a notebook's.

// A question that has no answer. Its message is for the person.
export class Refusal extends Error {}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);
