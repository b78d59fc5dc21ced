// A button that has only just appeared, moved or changed its meaning is not the one that was
// aimed at. For a moment it is dimmed and does nothing.

import { tell } from "./toast.js";

const moment = 600;
/** A button that shifts by no more pixels than this is still under the pointer. */
const slack = 4;
const acting = 'form[method="post"] button:not([type="button"]), button[data-acts]';

/** When each button last appeared or changed its meaning. @type {WeakMap<Element, number>} */
const changedAt = new WeakMap();
/** When each last moved, which misleads only a pointer. @type {WeakMap<Element, number>} */
const movedAt = new WeakMap();
/** @type {WeakMap<Element, number>} */
const timers = new WeakMap();
let pressedAt = 0;
let watching = false;

/** @param {HTMLButtonElement} button */
function meaningOf(button) {
  const subjects = [...(button.form?.querySelectorAll('[type="hidden"]:not([data-kept])') ?? [])];
  return [button.textContent, button.form?.action, button.formAction, ...subjects.map((input) => input.value)].join();
}

function survey() {
  const look = (button) => ({ meaning: meaningOf(button), box: button.getBoundingClientRect() });
  return new Map([...document.querySelectorAll(acting)].map((button) => [button, look(button)]));
}

/**
 * @param {Element} button
 * @param {WeakMap<Element, number>} times
 */
function unsettle(button, times) {
  times.set(button, performance.now());
  button.ariaDisabled = "true";
  clearTimeout(timers.get(button));
  timers.set(button, setTimeout(() => (button.ariaDisabled = null), moment));
}

/**
 * Makes a change to the page, and holds back each button that it disturbs. Of nested calls, the outermost judges.
 * @param {() => void} change
 */
export function settling(change) {
  if (watching) return change();
  const before = survey();
  watching = true;
  try {
    change();
  } finally {
    watching = false;
  }
  for (const [button, now] of survey()) {
    const was = before.get(button);
    if (was?.meaning !== now.meaning) unsettle(button, changedAt);
    else if (Math.hypot(now.box.x - was.box.x, now.box.y - was.box.y) > slack) unsettle(button, movedAt);
  }
}

/** Holds back every button, as on a page that has just opened. */
export function settleAll() {
  for (const button of document.querySelectorAll(acting)) unsettle(button, changedAt);
}

/**
 * @param {MouseEvent} click
 * @param {Element} button
 * @returns {string} why the click must do nothing, or ""
 */
function objection(click, button) {
  const byPointer = click.detail > 0;
  const aimedAt = byPointer ? pressedAt : performance.now();
  if (aimedAt - changedAt.get(button) < moment) return "That button has only just appeared, so nothing was done.";
  if (byPointer && aimedAt - movedAt.get(button) < moment) return "That button has just moved, so nothing was done.";
  return click.detail > 1 ? "The second click of a double click does nothing." : "";
}

/** Every way to press a button ends in a click. @param {MouseEvent} click */
function judge(click) {
  const button = click.target.closest?.(acting);
  const why = button && objection(click, button);
  if (!why) return;
  click.preventDefault();
  click.stopPropagation();
  if (!button.form?.ariaBusy) tell(why, "attention");
}

document.addEventListener("click", judge, { capture: true });
document.addEventListener("pointerdown", () => (pressedAt = performance.now()), { capture: true });

// Whoever types in a form has seen it.
document.addEventListener("input", (event) => {
  for (const button of event.target.form?.querySelectorAll("button") ?? []) changedAt.delete(button);
});

// A key that is held down presses a button once.
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.matches("button, input")) event.preventDefault();
});
