// The word at the try-it box's caret, and putting a picked suggestion in its place.

import { focusBox, onEdit, replace, selection, tapsOf, text } from "./text-box.js";

const LAST_WORD = /(?<!\p{L})\p{L}[\p{L}\p{M}'’]*$/u;
const REST_OF_WORD = /^(?:['’]?[\p{L}\p{M}])*/u;
const CLOSING = /^[.,!?;:…)]/;

/** Where the space after the last pick ends, until the next edit. */
let afterPick = null;

export function setUpPicking() {
  onEdit(({ start, end, inserted, by }) => {
    const followsPick = by === "key" && start === afterPick && end === start;
    afterPick = null;
    // Once every listener has heard of this edit.
    if (followsPick && CLOSING.test(inserted)) queueMicrotask(() => replace(start - 1, start, "", "autocorrect"));
  });
}

/** `typed` is its letters, which may be none, and `context` the text before it. */
export function wordEndingAt(end) {
  const typed = text().slice(0, end).match(LAST_WORD)?.[0] ?? "";
  const start = end - typed.length;
  return { start, end, typed, context: text().slice(0, start), taps: tapsOf(start, end) };
}

/** A caret inside a word means all of that word. A selection of more than a word is there to be replaced. */
export function wordAtCaret() {
  const { start, end } = selection();
  const word = wordEndingAt(end);
  if (start < word.start) return { start, end, typed: "", context: text().slice(0, start) };
  return word.typed ? wordEndingAt(end + text().slice(end).match(REST_OF_WORD)[0].length) : word;
}

/** Where a suggestion for the word goes. One that `joins` also replaces the word before. */
export const startOf = ({ start, context }, joins) => (joins ? wordEndingAt(context.trimEnd().length).start : start);

/** `asked` is the word for which it was suggested. If the text has moved on from there, nothing happens. */
export function pick({ word, joins }, asked) {
  const now = wordAtCaret();
  focusBox();
  if (now.context !== asked.context || (joins && now.typed !== asked.typed)) return;
  const rest = text().slice(now.end);
  const before = !now.typed && /[^\s"(-]$/.test(now.context) ? " " : "";
  const after = CLOSING.test(rest) ? "" : " ";
  const end = now.end + (rest.startsWith(" ") ? 1 : 0);
  if (replace(startOf(now, joins), end, before + word + after, "pick") && after && end === now.end)
    afterPick = selection().end;
}
