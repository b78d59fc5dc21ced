// The keyboard's shortcuts.

import { chooseLine } from "./comments.js";
import { focusNext, focusPrevious, leaveControl } from "./focus.js";
import { main } from "./page.js";
import { closeToast, tell } from "./toast.js";

function write() {
  const holders = [document.activeElement.closest("article"), main];
  const fields = holders.flatMap((holder) => [...(holder?.querySelectorAll("form:not([popover]) textarea") ?? [])]);
  fields.find((field) => field.checkVisibility())?.focus();
}

function find() {
  const field = document.getElementById("search");
  if (field) field.focus();
  else location.assign("/tasks#search");
}

/** @type {Record<string, () => void>} */
const shortcuts = {
  j: focusNext,
  k: focusPrevious,
  a: write,
  c: chooseLine,
  n: () => location.assign("/start"),
  o: () => location.assign("/"),
  t: () => location.assign("/tasks"),
  u: () => location.assign("/usage"),
  "/": find,
  "?": () => document.getElementById("keys").togglePopover(),
};
for (const n of [1, 2, 3, 4, 5]) shortcuts[n] = () => main.querySelectorAll(".tabs a")[n - 1]?.click();

/**
 * Sends a form that has one way to be sent. It never picks between two, such as Deny and Approve.
 * @param {HTMLFormElement} form
 */
function sendForm(form) {
  const buttons = [...form.querySelectorAll('button:not([type="button"])')];
  if (buttons.length === 1) buttons[0].click();
  else tell(`Nothing was sent. Choose ${buttons.map((button) => button.textContent).join(" or ")}.`, "attention");
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  const chord = event.ctrlKey || event.metaKey;
  const control = event.target.closest("input, select, textarea, button");
  if (event.key === "Escape") {
    closeToast();
    if (control && !control.closest("[popover]")) leaveControl();
  } else if (control) {
    if (event.key !== "Enter" || !chord || !control.form || control.localName === "button") return;
    event.preventDefault();
    if (!event.repeat) sendForm(control.form);
  } else if (!chord && !event.altKey && Object.hasOwn(shortcuts, event.key)) {
    event.preventDefault();
    shortcuts[event.key]();
  }
});
