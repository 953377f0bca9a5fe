// The try-it box's text: its edits, whoever makes them, and where each character was tapped.

import { $ } from "./dom.js";

const KEYSTROKES = ["insertText", "insertLineBreak", "deleteContentBackward"];
const box = $("try");
const editors = [];
const followers = [];

let known = "";
let taps = [];
let composing = false;

export const text = () => box.value;
export const selection = () => ({ start: box.selectionStart, end: box.selectionEnd });
export const isComposing = () => composing;

/** `listener` gets `{start, end, inserted, by}`. `by` is "key", "pick", "autocorrect", "undo" or "other". */
export const onEdit = (listener) => editors.push(listener);

/** After an edit, a move of the caret or the end of a composition. It may be called when nothing has changed. */
export const onChange = (listener) => followers.push(listener);

export function setUpTextBox() {
  box.value = ""; // Firefox brings it back after a reload
  box.addEventListener("input", ({ inputType }) =>
    record(lastEdit(KEYSTROKES.includes(inputType) && !composing ? "key" : "other")),
  );
  box.addEventListener("compositionstart", () => (composing = true));
  box.addEventListener("compositionend", () => {
    composing = false;
    setTimeout(changed); // Firefox's last input event is still to come
  });
  for (const event of ["pointerdown", "blur"]) box.addEventListener(event, () => box.removeAttribute("inputmode"));
  document.addEventListener("selectionchange", () => document.activeElement === box && changed());
}

/** A phone brings up its own keyboard only when the box itself is touched. */
export function focusBox() {
  if (document.activeElement === box) return;
  box.inputMode = "none";
  box.focus({ preventScroll: true });
}

/** One for each character, or undefined if any came another way. */
export function tapsOf(start, end) {
  const found = taps.slice(start, end);
  return found.length && found.every(Boolean) ? found : undefined;
}

/** Says whether it fitted. An autocorrection leaves the caret where it is in the text. */
export function replace(start, end, inserted, by, tap = null) {
  if (known.length - (end - start) + inserted.length > box.maxLength) return false;
  endComposition();
  const moved = (place) => (place < end ? Math.min(place, start) : place + inserted.length - (end - start));
  const { selectionStart, selectionEnd, selectionDirection } = box;
  box.setRangeText(inserted, start, end, "end");
  if (by === "autocorrect") box.setSelectionRange(moved(selectionStart), moved(selectionEnd), selectionDirection);
  if (box.selectionEnd === box.value.length) box.scrollTop = box.scrollHeight;
  record({ start, end, inserted, by }, tap);
  return true;
}

export const setText = (value) => replace(0, known.length, value, "other");

export function type(character, tap) {
  replace(box.selectionStart, box.selectionEnd, character, "key", tap);
}

/** An emoji goes whole. */
export function backspace() {
  const { start, end } = selection();
  if (start < end) replace(start, end, "", "other");
  else if (end > 0) replace(new Intl.Segmenter().segment(known).containing(end - 1).index, end, "", "key");
}

function endComposition() {
  if (!composing) return;
  box.blur();
  box.focus({ preventScroll: true });
  composing = false;
}

/** What the browser has just done. The caret tells which of two equal letters is the new one. */
function lastEdit(by) {
  const now = box.value;
  let tail = 0;
  while (tail < now.length - box.selectionEnd && known.at(-1 - tail) === now.at(-1 - tail)) tail++;
  let start = 0;
  while (start < Math.min(known.length, now.length) - tail && known[start] === now[start]) start++;
  return { start, end: known.length - tail, inserted: now.slice(start, now.length - tail), by };
}

function record(edit, tap = null) {
  known = box.value;
  taps = [...taps.slice(0, edit.start), ...Array(edit.inserted.length).fill(tap), ...taps.slice(edit.end)];
  editors.forEach((listener) => listener(edit));
  changed();
}

function changed() {
  followers.forEach((listener) => listener());
}
