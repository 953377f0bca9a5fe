// Corrects a word when a space or a mark ends it. Typing never waits: a late correction is made behind the caret.

import { startOf, wordEndingAt } from "./caret.js";
import { $, say } from "./dom.js";
import { answerFor, knowledge } from "./suggester.js";
import { isComposing, onChange, onEdit, replace, selection, text } from "./text-box.js";

const ENDS_WORD = /^[\s.,!?;:…)"”]$/;
const IN_ADDRESS = /(?:[\d@#/_]|\p{L}\.)\S*$/u;
const GOES_ON = /^['’]?[\p{L}\p{M}\d]/u;

/** Ended words that wait for their answer, in the text's order. `isLatest` holds until the next edit. */
let waiting = [];
let working = false;
/** The correction that a backspace would undo. */
let undoable = null;
/** Where the word ends whose correction was undone. */
let kept = null;

export function setUpAutocorrect() {
  onEdit(follow);
  onChange(work);
}

/** Whether a space typed now would leave the word at the caret to autocorrect. */
export function spaceCorrects(word) {
  const { start, end } = selection();
  return start === end && end === word.end && !isComposing() && isOpen(word, text().slice(end));
}

const isOpen = ({ typed, context, end }, rest) =>
  typed !== "" && end !== kept && !IN_ADDRESS.test(context) && !GOES_ON.test(rest);

function follow({ start, end, inserted, by }) {
  if (by === "autocorrect") {
    const growth = inserted.length - (end - start);
    for (const word of waiting) if (word.end > end) word.end += growth;
    if (kept > end) kept += growth;
    return;
  }
  const undone = by === "key" && !inserted && start === undoable?.end && end === start + 1 && undoable;
  undoable = null;
  if (start < kept && by !== "undo") kept = null;
  waiting = waiting.filter((word) => word.end < start); // the others' letters or context have changed
  for (const word of waiting) word.isLatest = false;
  if (undone) queueMicrotask(() => undo(undone)); // once every listener has heard of this edit
  else if (by === "key" && ENDS_WORD.test(inserted) && isOpen(wordEndingAt(start), text().slice(start + 1)))
    waiting.push({ end: start, isLatest: true });
}

function undo({ start, end, typed }) {
  kept = start + typed.length;
  replace(start, end, typed, "undo");
}

/** A word at a time, so that each is asked about after the corrections before it. */
async function work() {
  if (working) return;
  working = true;
  while (waiting.length && !isComposing()) {
    const [next] = waiting;
    const [word, known] = [wordEndingAt(next.end), knowledge()];
    const answer = await answerFor(word).catch(() => ({})); // the bar says why, and the word stays as typed
    if (waiting[0] !== next || isComposing() || knowledge() !== known) continue;
    waiting.shift();
    if (answer.autocorrect) correct(word, answer, next.isLatest);
  }
  working = false;
}

function correct(word, { autocorrect, joins }, isLatest) {
  const start = startOf(word, joins);
  const typed = text().slice(start, word.end);
  if (!replace(start, word.end, autocorrect, "autocorrect")) return;
  if (isLatest) undoable = { start, end: start + autocorrect.length, typed };
  say($("try-note"), `“${typed}” became “${autocorrect}”.${isLatest ? " Backspace undoes it." : ""}`);
}
