// Keeps what has been typed and not sent, in the browser, for all its tabs. Memory
// has it too, so that a storage that is full loses nothing while the page is open.

import { tell } from "./toast.js";

const prefix = "errand:";
/** @type {Map<string, any>} */
const values = new Map();
let changed = () => {};

function load() {
  values.clear();
  for (const [name, json] of Object.entries(localStorage)) {
    if (name.startsWith(prefix)) values.set(name.slice(prefix.length), JSON.parse(json));
  }
}

load();
addEventListener("storage", () => {
  load();
  changed();
});

/** @param {() => void} listener is called after each change, here or in another tab */
export function onStored(listener) {
  changed = listener;
}

/** @param {string} key */
export const stored = (key) => values.get(key);

/**
 * @param {string} start
 * @returns {[string, any][]} the keys that start so, in order, with their values
 */
export function storedUnder(start) {
  return [...values].filter(([key]) => key.startsWith(start)).sort(([a], [b]) => (a < b ? -1 : 1));
}

/**
 * @param {string} key
 * @param {any} value what to keep, or undefined to forget
 */
export function store(key, value) {
  if (value === undefined) values.delete(key);
  else values.set(key, value);
  try {
    if (value === undefined) localStorage.removeItem(prefix + key);
    else localStorage.setItem(prefix + key, JSON.stringify(value));
  } catch {
    tell("The browser could not store this draft. It lasts only while this page is open.", "bad");
  }
  changed();
}
