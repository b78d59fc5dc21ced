// Keeps what is typed or chosen in a form until it is sent, and shows a draft whose form has gone.

import { fromTemplate, setText, taskID } from "./page.js";
import { store, stored, storedUnder } from "./store.js";

/**
 * @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field
 * @typedef {{task?: string, about?: string, fields: Record<string, string>}} Draft
 */

const tray = document.getElementById("unsent");
/** The cards in the tray, by their drafts' keys. @type {Map<string, HTMLElement>} */
const strays = new Map();
/** The text that is on its way from each form. @type {Map<string, string>} */
const inFlight = new Map();
/** The text that had the caret before the latest change. @type {?{key: string, field: Field, form: ?Element}} */
let typing = null;

/** @param {HTMLFormElement} form */
const keyOf = (form) => "draft:" + form.dataset.draft;

/** @returns {HTMLFormElement[]} */
const draftForms = () => [...document.querySelectorAll("form[data-draft]")];

/**
 * @param {HTMLFormElement} form
 * @returns {Field[]}
 */
const fieldsOf = (form) => [...form.querySelectorAll('textarea, select, input:not([type="hidden"]), [data-kept]')];

/** @param {Field} field */
const valueOf = (field) => (field.type === "checkbox" && !field.checked ? "" : field.value);

/**
 * @param {HTMLFormElement} form
 * @returns {Draft}
 */
function draftOf(form) {
  const fields = Object.fromEntries(fieldsOf(form).map((field) => [field.name, valueOf(field)]));
  return { task: form.dataset.task, about: form.dataset.about, fields };
}

/**
 * @param {string} key
 * @param {Draft} draft
 */
function save(key, draft) {
  store(key, Object.values(draft.fields).some(Boolean) ? draft : undefined);
}

document.addEventListener("input", ({ target: { form } }) => {
  if (form?.dataset.draft) save(keyOf(form), draftOf(form));
});

// A search that was typed outlives a reload. On any other visit it would pass for the one that was made.
if (performance.getEntriesByType("navigation")[0]?.type !== "reload") {
  for (const form of draftForms()) if (form.method === "get") store(keyOf(form), undefined);
}

// What was typed before this script ran is a draft too.
for (const form of draftForms()) {
  const texts = fieldsOf(form).filter((field) => field.localName !== "select" && field.type !== "checkbox");
  const early = texts.filter((field) => field.value !== field.defaultValue).map((field) => [field.name, field.value]);
  if (early.length === 0) continue;
  const draft = draftOf(form);
  Object.assign(draft.fields, stored(keyOf(form))?.fields, Object.fromEntries(early));
  save(keyOf(form), draft);
}

/**
 * Notes that a form is being sent. The function that it returns ends that. If the form was accepted,
 * it clears what was sent, and leaves choices and whatever has been typed since.
 * @param {HTMLFormElement} form
 * @returns {(accepted: boolean) => void}
 */
export function sendingDraft(form) {
  const key = keyOf(form);
  const isSent = (field) => field.type === "hidden" || (field.localName !== "select" && field.checkVisibility());
  const sent = fieldsOf(form).filter(isSent).map((field) => [field.name, valueOf(field)]);
  inFlight.set(key, draftOf(form).fields.text);
  return (accepted) => {
    inFlight.delete(key);
    const draft = structuredClone(stored(key));
    if (!draft) return;
    for (const [name, text] of accepted ? sent : []) {
      if (!draft.fields[name]?.startsWith(text)) continue;
      draft.fields[name] = draft.fields[name].slice(text.length).trimStart() || undefined;
    }
    save(key, draft);
  };
}

/**
 * Makes a change that may take away the text that has the caret. drawDrafts then gives the caret a new place.
 * @param {() => void} change
 */
export function keepingDrafts(change) {
  const field = document.activeElement;
  const key = field.form?.dataset.about ? keyOf(field.form) : field.dataset?.stray;
  typing = key && field.localName === "textarea" ? { key, field, form: field.form } : null;
  change();
}

/** Puts each draft in its form or, if that is not on the page, in the tray. */
export function drawDrafts() {
  const forms = new Map(draftForms().map((form) => [keyOf(form), form]));
  for (const [key, form] of forms) {
    for (const field of fieldsOf(form)) fill(field, stored(key)?.fields[field.name]);
  }
  drawTray(forms);
  if (!typing || typing.field.isConnected) return;
  const heir = (forms.get(typing.key) ?? strays.get(typing.key))?.querySelector("textarea");
  heir?.focus({ preventScroll: true });
  heir?.setSelectionRange(typing.field.selectionStart, typing.field.selectionEnd);
}

/**
 * @param {Field} field
 * @param {string | undefined} value
 */
function fill(field, value) {
  if (field.localName === "select") choose(field, value);
  else if (field.type === "checkbox") field.checked = Boolean(value);
  // A date that is half typed has no value yet, and must not be overwritten.
  else if (!field.validity.badInput) setText(field, value ?? field.defaultValue);
}

/**
 * A choice that is no longer offered stays chosen and stops the form, rather than give way to another.
 * @param {HTMLSelectElement} select
 * @param {string | undefined} value
 */
function choose(select, value) {
  select.querySelector("[data-own]")?.remove();
  select.setCustomValidity("");
  if (value === undefined) return;
  if (![...select.options].some((option) => option.value === value)) {
    const gone = new Option(`${value} ${select.dataset.gone ?? "is gone"}`, value);
    gone.dataset.own = "";
    select.add(gone);
    select.setCustomValidity(`${gone.text}. Choose another.`);
  }
  if (select.value !== value) select.value = value;
}

/** @param {Map<string, HTMLFormElement>} forms those on the page */
function drawTray(forms) {
  const belongs = (draft) => draft.task && (draft.task === taskID || document.body.dataset.section === "home");
  const isUnsent = (key, { text }) => text && text !== inFlight.get(key);
  const shown = new Map(storedUnder("draft:").filter(([key, draft]) => belongs(draft) && isUnsent(key, draft.fields)));
  // An empty text that has the caret stays too, or the next keys would be taken for shortcuts.
  if (typing && !typing.form?.ariaBusy && !shown.has(typing.key)) {
    shown.set(typing.key, { ...typing.form?.dataset, fields: {} });
  }
  for (const key of forms.keys()) shown.delete(key);
  for (const [key, card] of strays) {
    if (shown.has(key)) continue;
    card.remove();
    strays.delete(key);
  }
  for (const [key, draft] of shown) {
    if (!strays.has(key)) strays.set(key, tray.appendChild(strayCard(key, draft)));
    setText(strays.get(key).querySelector("textarea"), draft.fields.text ?? "");
  }
}

/**
 * @param {string} key
 * @param {Draft} draft
 */
function strayCard(key, { task, about }) {
  const card = fromTemplate("stray-draft");
  Object.assign(card.querySelector("a"), { textContent: about, href: "/tasks/" + task });
  const field = card.querySelector("textarea");
  field.dataset.stray = key;
  field.addEventListener("input", () => {
    save(key, { task, about, fields: { ...stored(key)?.fields, text: field.value } });
  });
  card.querySelector("button").addEventListener("click", () => {
    field.blur();
    store(key, undefined);
  });
  return card;
}
