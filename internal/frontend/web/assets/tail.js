// Follows a transcript as it grows, unless the reader is reading further up.

import { main } from "./page.js";

const root = document.documentElement;
/** A reader within this many pixels of the end is at it. */
const nearEnd = 40;

const isFollowing = () => main.querySelector("[data-tail]") && scrollY + innerHeight > root.scrollHeight - nearEnd;

export function openAtTail() {
  if (main.querySelector('[data-tail="live"]')) scrollTo(0, root.scrollHeight);
}

/** @param {() => void} change */
export function keepingTail(change) {
  const following = isFollowing();
  change();
  if (following) scrollTo(0, root.scrollHeight);
}

/**
 * The server renders only the latest passages. This adds to a new rendering those that have
 * dropped out of it, from the first that is unfolded or being read.
 * @param {HTMLElement} fresh
 */
export function carryOverPassages(fresh) {
  const first = fresh.querySelector("[data-tail] [data-passage]");
  const earlier = fresh.querySelector("#earlier");
  if (!first || !earlier) return;
  const passages = [...main.querySelectorAll("[data-passage]")];
  const overlap = passages.findIndex((passage) => passage.id === first.id);
  const dropped = overlap < 0 ? passages : passages.slice(0, overlap);
  const reading = !isFollowing();
  const from = dropped.findIndex((passage) => passage.open || (reading && passage.getBoundingClientRect().bottom > 0));
  if (from < 0) return;
  first.before(...dropped.slice(from).map((passage) => passage.cloneNode(true)));
  if (overlap < 0) first.before(gapBefore(first, earlier));
}

/**
 * Marks where more than a page came at once.
 * @param {HTMLElement} passage
 * @param {HTMLElement} earlier the link to the page before it
 */
function gapBefore(passage, earlier) {
  const gap = earlier.cloneNode(true);
  gap.id = "before-" + passage.id;
  gap.dataset.passage = "";
  gap.querySelector("a").textContent = "Steps in between";
  return gap;
}
