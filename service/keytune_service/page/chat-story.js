// What the story says of a model that learns chats. keyboard-story.js has the same parts.

import { claimsOf, FIGURES } from "./figures.js";
import { count } from "./words.js";

const TO_JUDGE = 30; // as in keytune/chat/dataset.py
const TO_JUDGE_AGAIN = 10;
const MEANINGS = {
  exact_match: "An answer is right if it is the wanted one, whatever its capitals and spacing.",
  chrf: "Closeness gives part marks, for the runs of letters that it shares with the wanted one.",
  preferred: "A pair is won if training has made its chosen answer gain on the rejected one.",
  general_kept: "A general answer is kept if the original could have given it, to a question on another subject.",
};

export const noun = "example";
export const subject = "your examples";
export const phases = { reading: "Reading your examples", training: "Learning your answers" };
export const labels = { ...FIGURES, loss: "Loss on your examples", general_loss: "Loss on general answers" };
export const headings = ["Your examples", "General questions"];
export const test = "it used other examples, compared the answers too";
export const whySkipped = "that it could not learn";

export const heldOut = (report) => count(report.held_out, "held-out example");

export const generalHarm = ({ reason }) =>
  reason.includes("general answers") && "It became too much worse at answering general questions.";

/** Whether a run makes sense now, and what to say of it. */
export function readiness({ session, words }) {
  const { example_count: total, new_examples: fresh } = session;
  const missing = Math.max(TO_JUDGE - total, TO_JUDGE_AGAIN - fresh);
  if (Object.values(words).flat().length)
    return [total > 0, "Lists of words are for a keyboard. To train on chats, empty them under Your words."];
  if (session.holds_deleted && total)
    return [true, "Training starts again from the original, without the text that you deleted."];
  if (!total) return [false, "Add some examples first."];
  if (missing > 0) return [false, `Add at least ${count(missing, "more example")}, so that the result can be tested.`];
  return [true, "Some examples are held out of training to test the result, which is kept only if it is better."];
}

/** A headline and its explanation. The report's reason says how sure the test is. */
export function inWords(report, name, rival) {
  const claims = claimsOf(report.figures) || "has a lower loss, but shows no clear change in its answers";
  const tested = report.trial_figures
    ? `The figures are from a trial model, tested on ${heldOut(report)} that it had not seen.`
    : `The two were tested on ${heldOut(report)}, which neither had seen.`;
  return [`Compared with ${rival}, ${name.toLowerCase()} ${claims}.`, `${tested} ${report.reason}`];
}

export const methodOf = (figures) =>
  Object.keys(MEANINGS)
    .filter((name) => figures[name])
    .map((name) => MEANINGS[name])
    .join(" ");
