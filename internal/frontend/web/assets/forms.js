// Sends forms without leaving the page.

import { attachComments } from "./comments.js";
import { sendingDraft } from "./drafts.js";
import { refresh } from "./live.js";
import { tell } from "./toast.js";

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  const next = await send(form, event.submitter?.getAttribute("formaction") ?? form.action);
  if (next) return location.assign(next);
  // The form stays busy until the page shows what came of it.
  await refresh();
  form.ariaBusy = null;
});

/**
 * @param {HTMLFormElement} form
 * @param {string} action
 * @returns {Promise<?string>} the page to go to, if there is one
 */
async function send(form, action) {
  const body = new URLSearchParams(new FormData(form));
  const forgetComments = "withComments" in form.dataset ? attachComments(body) : () => {};
  const endDraft = sendingDraft(form);
  let accepted = false;
  try {
    const response = await fetch(action, { method: "POST", body });
    accepted = response.ok;
    tell(await response.text(), accepted ? "good" : "bad");
    return response.headers.get("Location");
  } catch {
    tell("errand ui did not answer.", "bad");
    return null;
  } finally {
    endDraft(accepted);
    if (accepted) forgetComments();
  }
}

/** Has the server render a form again if its choices, such as a project's agents, depend on one that has changed. */
export function askForChoices() {
  const select = document.querySelector("[data-rendered-for]");
  const address = new URL(location.href);
  if (!select || select.value === (address.searchParams.get(select.name) ?? select.dataset.renderedFor)) return;
  address.searchParams.set(select.name, select.value);
  history.replaceState(null, "", address);
  refresh();
}
