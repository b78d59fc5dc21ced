// Fetches the page again whenever the server says that something has changed.

import { main, taskID } from "./page.js";
import { settling } from "./settle.js";

const trouble = document.getElementById("trouble");

/** @type {(page: Document) => void} */
let show;
/** @type {EventSource | undefined} */
let events;
/** The latest fetch, with the pause after it. @type {Promise<void>} */
let latest = Promise.resolve();
/** The fetch that waits for that one. @type {?Promise<void>} */
let waiting = null;

/** @param {(page: Document) => void} showPage is given each new rendering */
export function follow(showPage) {
  show = showPage;
  if ("still" in document.body.dataset) return;
  document.addEventListener("visibilitychange", listen);
  listen();
}

// A browser has few connections to one server, so a hidden tab gives its own up.
function listen() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource("/live?task=" + encodeURIComponent(taskID));
  events.onmessage = refresh;
  events.onerror = () => warn("errand ui has stopped. Run it again for a new link.");
  events.addEventListener("trouble", (event) => warn(event.data));
}

/**
 * Resolves once the page shows a rendering that was asked for after this call. Calls that come
 * during a fetch share the next, and a slow page is given time in which to be used.
 * @returns {Promise<void>}
 */
export function refresh() {
  if (waiting) return waiting;
  let began;
  waiting = latest.then(() => {
    waiting = null;
    began = performance.now();
    return fetchPage();
  });
  const pause = () => new Promise((resume) => setTimeout(resume, 2 * (performance.now() - began)));
  latest = waiting.then(pause, pause);
  return waiting;
}

async function fetchPage() {
  let response, html;
  try {
    response = await fetch(location.href);
    html = await response.text();
  } catch {
    return; // The event stream has failed too, and says so.
  }
  const page = new DOMParser().parseFromString(html, "text/html");
  if (response.ok) show(page);
  warn(response.ok ? "" : (page.querySelector("main p") ?? page.body).textContent);
}

/** @param {string} words what is wrong, or "" */
function warn(words) {
  if (!words && trouble.hidden) return;
  settling(() => {
    trouble.textContent = words;
    trouble.hidden = !words || words === main.querySelector("p")?.textContent;
  });
}
