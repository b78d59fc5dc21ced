// Remembers what the reader has folded and unfolded, for as long as the browser's tab is open.

import { main, taskID } from "./page.js";

/** @param {HTMLDetailsElement} details */
const keyOf = (details) => `errand:fold:${taskID}:${details.id}`;

main.addEventListener("click", (event) => {
  const details = event.target.closest("summary")?.parentElement;
  if (details?.id) sessionStorage.setItem(keyOf(details), details.open ? "closed" : "open");
});

export function drawFolds() {
  for (const details of main.querySelectorAll("details[id]")) {
    const state = sessionStorage.getItem(keyOf(details));
    if (state) details.open = state === "open";
  }
}
