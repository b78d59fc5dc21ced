// Comments on the lines of a diff. Each is stored as it is typed, and all are sent as one message.

import { fromTemplate, main, setText, taskID } from "./page.js";
import { store, stored, storedUnder } from "./store.js";

/**
 * A comment is tied to a line's text as well as its number, so that it never shows beside a line that came later.
 * @typedef {{path: string, line: number, removed: boolean, code: string}} Place
 * @typedef {Place & {text: string}} Comment
 */

const prefix = `comment:${taskID}:`;
const lineButton = ".file td > button";
/** @type {Map<string, HTMLElement>} */
const editors = new Map();

/** @param {Place} place */
const keyOf = ({ path, line, removed, code }) => prefix + JSON.stringify([path, line, removed, code]);

/** @returns {[string, Comment][]} */
const written = () => storedUnder(prefix).filter(([, comment]) => comment.text.trim());

/**
 * @param {HTMLTableRowElement} row
 * @returns {Place}
 */
function placeOf(row) {
  const [before, after, , code] = [...row.cells].map((cell) => cell.textContent);
  return { path: row.closest(".file").dataset.path, line: Number(after || before), removed: !after, code };
}

/**
 * @param {Place} place
 * @returns {HTMLTableRowElement | undefined} its row, if that is on this page
 */
function rowAt(place) {
  const rows = document.getElementById("file-" + place.path)?.querySelector("table").rows ?? [];
  const hasNumber = (row) => row.cells[place.removed ? 0 : 1]?.textContent === String(place.line);
  return [...rows].find((row) => hasNumber(row) && keyOf(placeOf(row)) === keyOf(place));
}

/** Shows each comment below its line or, if that is not on the page, in a list. */
export function drawComments() {
  drawCounts();
  const elsewhere = main.querySelector("#elsewhere > div");
  for (const [key, editor] of editors) {
    if (elsewhere && stored(key)) continue;
    editor.remove();
    editors.delete(key);
  }
  for (const [key, comment] of elsewhere ? storedUnder(prefix) : []) {
    if (!editors.has(key)) editors.set(key, newEditor(key, comment));
    const editor = editors.get(key);
    setText(editor.querySelector("textarea"), comment.text);
    const row = rowAt(comment);
    if (row && editor.closest("tr")?.previousElementSibling !== row) row.after(remarkRow(editor));
    if (!row && editor.parentElement !== elsewhere) elsewhere.append(editor);
  }
  for (const empty of main.querySelectorAll("tr[data-own] > :empty")) empty.parentElement.remove();
}

function drawCounts() {
  const count = written().length;
  for (const holder of main.querySelectorAll("#tab-diff, [data-comment-count]")) {
    holder.querySelector("[data-own]")?.remove();
    if (count === 0) continue;
    const badge = holder.appendChild(document.createElement("span"));
    Object.assign(badge, { className: "badge", textContent: `${count} unsent comment${count === 1 ? "" : "s"}` });
    badge.dataset.own = "";
  }
}

/** @param {HTMLElement} editor */
function remarkRow(editor) {
  const row = Object.assign(document.createElement("tr"), { className: "remark" });
  row.dataset.own = "";
  Object.assign(row.insertCell(), { colSpan: 4 }).append(editor);
  return row;
}

/**
 * @param {string} key
 * @param {Comment} comment
 */
function newEditor(key, comment) {
  const editor = fromTemplate("comment");
  const where = `${comment.path}:${comment.line}${comment.removed ? " (removed)" : ""}`;
  editor.querySelector("b").textContent = where;
  editor.querySelector("code").textContent = comment.code.trim();
  const field = editor.querySelector("textarea");
  field.ariaLabel = "Comment on " + where;
  const backToLine = () => (rowAt(comment)?.querySelector("button") ?? main).focus({ preventScroll: true });
  field.addEventListener("input", () => store(key, { ...comment, text: field.value }));
  field.addEventListener("keydown", (event) => {
    const isDone = event.key === "Escape" || (event.key === "Enter" && (event.ctrlKey || event.metaKey));
    if (!isDone || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    backToLine();
    if (!field.value.trim()) store(key, undefined);
  });
  editor.querySelector("button").addEventListener("click", () => {
    backToLine();
    store(key, undefined);
  });
  return editor;
}

/**
 * Adds the comments to a message. The function that it returns forgets those that have not been edited since.
 * @param {URLSearchParams} message
 * @returns {() => void}
 */
export function attachComments(message) {
  const comments = storedUnder(prefix);
  message.set("comments", JSON.stringify(written().map(([, comment]) => comment)));
  return () => {
    for (const [key, sent] of comments) if (stored(key)?.text === sent.text) store(key, undefined);
  };
}

/** Puts the focus on the first changed line of the file that has it, or else of the page. */
export function chooseLine() {
  const file = document.activeElement.closest(".file") ?? main;
  file.querySelector(".file[open] :is(.added, .removed) button")?.focus();
}

main.addEventListener("click", (event) => {
  const row = event.target.closest(".file td:not(:last-child)")?.parentElement;
  if (!row?.querySelector(lineButton)) return;
  const place = placeOf(row);
  const key = keyOf(place);
  if (!stored(key)) store(key, { ...place, text: "" });
  editors.get(key).querySelector("textarea").focus();
});

main.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !event.target.matches(lineButton)) return;
  event.preventDefault();
  const buttons = [...main.querySelectorAll(".file[open] td > button")];
  buttons[buttons.indexOf(event.target) + step]?.focus();
});
