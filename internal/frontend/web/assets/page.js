// What every part needs to know of the page.

export const main = document.querySelector("main");

/** The id of the task that this page shows, or "". */
export const taskID = document.body.dataset.follows;

/**
 * Copies the element in a template. The copy belongs to the scripts, so a new rendering leaves it alone.
 * @param {string} id
 * @returns {HTMLElement}
 */
export function fromTemplate(id) {
  const element = document.importNode(document.getElementById(id).content.firstElementChild, true);
  element.dataset.own = "";
  return element;
}

/**
 * Sets a field's text. It leaves one that has it already, whose caret would otherwise jump.
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 * @param {string} text
 */
export function setText(field, text) {
  if (field.value !== text) field.value = text;
}
