// A row of suggestions that can be picked.

import { pick } from "./caret.js";
import { el, fill } from "./dom.js";

/** `asked` is the word that the suggestion is for. */
export const choice = (suggestion, asked, attributes, label = suggestion.word) =>
  el(
    "button",
    {
      ...attributes,
      dir: "auto",
      mousedown: (event) => event.preventDefault(), // the box keeps the focus, and a phone its keyboard
      click: () => pick(suggestion, asked),
    },
    label,
  );

/** An answer can come after Tab has led into the row. */
export function fillStrip(strip, buttons) {
  const focused = [...strip.children].indexOf(document.activeElement);
  fill(strip, buttons);
  if (focused >= 0) (buttons[focused] ?? buttons.at(-1))?.focus();
}
