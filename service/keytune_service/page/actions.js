// What surrounds a press of a button: no second press meanwhile, the error beside it, and a question before harm.

import { SILENCE } from "./api.js";
import { $, fill, say } from "./dom.js";

/** Runs `work` for a control, and shows in the control's section why it failed. */
export async function act(control, work) {
  if (control.ariaDisabled === "true") return;
  const section = control.closest("section");
  const hadFocus = section.contains(document.activeElement);
  control.ariaDisabled = "true"; // `disabled` would drop the focus
  complain(section, "");
  try {
    await work();
  } catch (error) {
    complain(section, error.message);
  } finally {
    control.ariaDisabled = null;
    if (hadFocus && focusIsLost()) section.querySelector("h2").focus({ preventScroll: true });
  }
}

export function onPress(button, work) {
  // The second half of a double click could land on the button that has taken the first one's place.
  button.addEventListener("click", ({ detail: clicks }) => clicks > 1 || act(button, work));
}

export function onSubmit(form, work) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act(form.querySelector("button"), work);
  });
}

/** A button in place of the browser's own file field. The same file can be picked twice. */
export function onPick(button, input, take) {
  button.addEventListener("click", () => button.ariaDisabled === "true" || input.click());
  input.addEventListener("change", () => {
    take([...input.files]);
    input.value = "";
  });
}

export function complain(section, message) {
  say(section.querySelector(".error"), message);
}

/** Once the server is back, that it did not answer is no longer news. */
export function withdrawSilence() {
  for (const place of document.querySelectorAll(".error, #try-problem, #own-problem"))
    if (place.textContent.includes(SILENCE)) say(place, "");
}

/** Resolves to whether the person agreed. `details` are elements to show below the text. */
export function ask(title, text, yes, ...details) {
  const dialog = $("question");
  say($("question-title"), title);
  say($("question-text"), text);
  say($("question-yes"), yes);
  fill($("question-details"), details);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }),
  ).finally(() => ["title", "text", "details"].forEach((part) => fill($(`question-${part}`)))); // they quote text
}

function focusIsLost() {
  const focused = document.activeElement;
  return focused === document.body || focused.disabled || !focused.getClientRects().length;
}
