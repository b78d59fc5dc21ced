// Joins the parts of the page. The server renders everything but what has been typed and not sent.

import { tickClocks } from "./clocks.js";
import { drawComments } from "./comments.js";
import { drawDrafts, keepingDrafts } from "./drafts.js";
import { keepingFocus } from "./focus.js";
import { drawFolds } from "./folds.js";
import { askForChoices } from "./forms.js";
import "./keys.js";
import { follow } from "./live.js";
import { morph } from "./morph.js";
import { main } from "./page.js";
import { settleAll, settling } from "./settle.js";
import { onStored } from "./store.js";
import { carryOverPassages, keepingTail, openAtTail } from "./tail.js";

/**
 * Every change to the page goes through here, so that none costs the reader a draft, their place or a wrong click.
 * @param {() => void} [change]
 */
function redraw(change = () => {}) {
  const draw = () => {
    keepingDrafts(change);
    drawFolds();
    drawComments();
    drawDrafts();
  };
  settling(() => keepingFocus(draw));
}

/** @param {Document} page a new rendering of this page */
function show(page) {
  const fresh = page.querySelector("main");
  carryOverPassages(fresh);
  settling(() => keepingTail(() => redraw(() => morph(main, fresh))));
  document.title = page.title;
}

redraw();
openAtTail();
settleAll();
document.documentElement.classList.add("ready");

onStored(() => {
  redraw();
  askForChoices();
});
follow(show);
askForChoices();
setInterval(() => settling(tickClocks), 1000);
// A page that comes back from the browser's history is out of date, and its forms may have been sent.
addEventListener("pageshow", (event) => event.persisted && location.reload());
