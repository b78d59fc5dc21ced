// Says what came of an action.

const toast = document.getElementById("toast");
const shownFor = 4000;
let fading;

/**
 * A failure stays until it is closed, since it says what to do next.
 * @param {string} words
 * @param {"good" | "attention" | "bad"} tone
 */
export function tell(words, tone) {
  toast.className = tone;
  toast.hidden = false;
  toast.querySelector("p").textContent = words.trim();
  clearTimeout(fading);
  if (tone !== "bad") fading = setTimeout(closeToast, shownFor);
}

export function closeToast() {
  toast.hidden = true;
}

toast.querySelector("button").addEventListener("click", closeToast);
