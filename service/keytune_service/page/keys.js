// The on-screen keyboard: its keys, its shift, and what each key does to the try-it box.

import { $, el, fill, say } from "./dom.js";
import { onKeyPress } from "./key-presses.js";
import { usualRows } from "./layouts.js";
import { watch } from "./state.js";
import { backspace, focusBox, onChange, selection, text, type } from "./text-box.js";

const SENTENCE_START = /(?:^|\n|[.!?]["”)]*\s)[\s"“(]*$/;
const NAMES = { "'": "Apostrophe", "-": "Hyphen", ",": "Comma", ".": "Full stop", "?": "Question mark", " ": "Space" };
const FACES = { Shift: "⇧", Backspace: "⌫", " ": "space" };

/** The text before the caret when Shift was pressed. The press counts for that place alone. */
let shiftedAfter = null;

export function setUpKeys() {
  onKeyPress($("keys"), press);
  onChange(showShift);
  watch(({ model }) => model.languages[0], showKeys);
}

const beforeCaret = () => text().slice(0, selection().start);
const isShifted = () => SENTENCE_START.test(beforeCaret()) !== (shiftedAfter !== null);
const cased = (character) => (isShifted() ? character.toUpperCase() : character);

function press({ value }, tap) {
  if (tap) focusBox();
  if (value === "Shift") shiftedAfter = shiftedAfter === null ? beforeCaret() : null;
  else if (value === "Backspace") backspace();
  else type(cased(value), tap);
  showShift();
}

function showKeys({ model }) {
  const [top, middle, bottom] = usualRows(model.languages[0]);
  const rows = [top, middle, ["Shift", ...bottom, "Backspace"], `${bottom.includes("'") ? "-" : "'"}, .?`];
  const key = (value) => {
    const name = value.length > 1 ? value : (NAMES[value] ?? false);
    const attributes = { value, class: name ? false : "letter", "aria-label": name, tabindex: value === top[0] ? 0 : -1 };
    return el("button", attributes, FACES[value] ?? value);
  };
  fill(
    $("keys"),
    rows.map((row) => el("div", {}, [...row].map(key))),
  );
  showShift();
}

function showShift() {
  if (shiftedAfter !== beforeCaret()) shiftedAfter = null;
  for (const key of $("keys").querySelectorAll(".letter")) say(key, cased(key.value));
  $("keys").querySelector("[value=Shift]")?.setAttribute("aria-pressed", isShifted());
}
