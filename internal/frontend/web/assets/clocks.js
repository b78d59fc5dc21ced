// Moves the clocks between events, in the server's wording.

import { main } from "./page.js";

/** @param {number} seconds */
function duration(seconds) {
  const two = (n) => String(Math.floor(n)).padStart(2, "0");
  if (seconds < 10) return Math.max(seconds, 0).toFixed(1) + "s";
  if (seconds < 60) return Math.floor(seconds) + "s";
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m${two(seconds % 60)}s`;
  return `${Math.floor(seconds / 3600)}h${two((seconds % 3600) / 60)}m`;
}

/** @param {number} seconds */
function age(seconds) {
  if (seconds < 60) return Math.floor(Math.max(seconds, 0)) + "s";
  if (seconds < 3600) return Math.floor(seconds / 60) + "m";
  if (seconds < 48 * 3600) return Math.floor(seconds / 3600) + "h";
  return Math.floor(seconds / (24 * 3600)) + "d";
}

/** Each kind of clock, given the seconds since its time. @type {Record<string, (seconds: number) => string>} */
const wordings = {
  since: duration,
  ago: (seconds) => (seconds < 60 ? "just now" : age(seconds) + " ago"),
  until: (seconds) => age(-seconds),
};

export function tickClocks() {
  for (const [kind, wording] of Object.entries(wordings)) {
    for (const clock of main.querySelectorAll(`[data-${kind}]`)) {
      const words = wording((Date.now() - clock.dataset[kind]) / 1000);
      if (clock.textContent !== words) clock.textContent = words;
    }
  }
}
