// Moves the focus between the tasks, tool calls or files of a page, and keeps it through changes.

import { main } from "./page.js";

/** What takes the focus from a control inside it that goes. It is never another button, which could then be pressed. */
const holder = ':not(button)[tabindex="-1"]';

/**
 * @param {Element} element
 * @param {number} side Node.DOCUMENT_POSITION_FOLLOWING or Node.DOCUMENT_POSITION_PRECEDING
 * @returns {HTMLElement[]}
 */
function stopsBeside(element, side) {
  return [...main.querySelectorAll("[data-stop]")].filter((stop) => element.compareDocumentPosition(stop) & side);
}

export function focusNext() {
  stopsBeside(document.activeElement, Node.DOCUMENT_POSITION_FOLLOWING)[0]?.focus();
}

export function focusPrevious() {
  (stopsBeside(document.activeElement, Node.DOCUMENT_POSITION_PRECEDING).at(-1) ?? main.querySelector("[data-stop]"))
    ?.focus();
}

/** Takes the focus out of a control, to where shortcuts work. */
export function leaveControl() {
  const control = document.activeElement;
  const around = control.closest(".file")?.querySelector("summary") ?? control.closest(holder) ?? main;
  around.focus({ preventScroll: true });
}

/**
 * Makes a change to the page. If that takes the focus away, it goes to the nearest thing that is left.
 * @param {() => void} change
 */
export function keepingFocus(change) {
  const focused = document.activeElement;
  if (focused === document.body) return change();
  const around = focused.closest(holder);
  const heirs = [focused, around === main ? null : around, ...stopsBeside(focused, Node.DOCUMENT_POSITION_FOLLOWING)];
  change();
  if (document.activeElement !== document.body) return;
  (heirs.find((heir) => heir?.isConnected) ?? main).focus({ preventScroll: true });
}
