// What the story says of a model that learns a person's messages. chat-story.js has the same parts.

import { claimsOf, FIGURES, messagesLearned, shown, tilesOf, trend } from "./figures.js";
import { count, number, percent } from "./words.js";

const TO_JUDGE = 100; // as in keytune/data/split.py
const TO_JUDGE_AGAIN = 50; // after a run that was cut short

export const noun = "message";
export const subject = "your writing";
export const phases = { reading: "Reading your messages", training: "Learning how you write" };
export const labels = FIGURES;
export const headings = ["Your writing", "Other people's"];
export const test = "it used other messages, measured typing too";
export const whySkipped = "in a language that the model lacks, or blank";

export const heldOut = (report) => `${number(report.held_out)} of your newest messages`;

export const generalHarm = ({ reason }) =>
  reason.includes("general text") && "It became too much worse at other people's writing.";

/** Whether a run makes sense now, and what to say of it. */
export function readiness({ session, version }) {
  const { example_count: total, new_examples: fresh } = session;
  const missing = (version?.report.cut_short ? TO_JUDGE_AGAIN : TO_JUDGE) - fresh;
  const more = count(missing, "more message");
  if (session.holds_deleted && total)
    return [true, "Training starts again from the original, without the text that you deleted."];
  if (missing <= 0)
    return [true, "The result is tested on messages that it has not seen, and kept only if it is better."];
  if (session.words_pending && (version || !total))
    return [true, "Your lists of words have changed. Training applies them, and needs no new messages."];
  if (!total) return [false, "Add some messages first."];
  if (version) return [false, `To train again, add at least ${more}, so that the result can be tested.`];
  return [true, `You can train now, but it takes ${more} to test whether the result is better.`];
}

/** A headline and its explanation. */
export function inWords(report, name, rival) {
  const { figures } = report;
  if (report.words_only) {
    const typed = tilesOf(figures).length ? " The figures only check it for harm." : "";
    const explanation = `It was not trained on any new messages.${typed}`;
    return [`${name} is ${rival} with your new lists of words.`, explanation];
  }
  if (figures.loss) return tested(report, name, rival);
  return [
    `${name} has learned from your messages.`,
    "It is still good at general text, but there were too few messages to test whether it suits you better.",
  ];
}

/** The headline claims what the tiles show, and no more. */
function tested(report, name, rival) {
  const { figures } = report;
  const better = tilesOf(figures).some((figure) => trend(figure, figures[figure]) === "better");
  const claims = claimsOf(figures);
  const messages = heldOut(report);
  const wasTrial = report.trial_figures || messagesLearned(report) === report.examples; // older ones do not say
  const gain = percent(1 - figures.loss.after / figures.loss.before, 1);
  const lines = [
    !better &&
      `It was kept because your words surprise it less: its loss is ${gain} lower. A short test can miss a small gain in typing.`,
    wasTrial
      ? `The figures are from a trial model, tested on ${messages} that it had not seen. ${name} then learned those too, so it could only be checked for harm.`
      : `The two were tested on ${messages}, which neither had seen.`,
    figures.general_loss.low > 0 && "It is a little worse than the original at other people's writing.",
  ];
  const headline = `Compared with ${rival}, ${name.toLowerCase()} ${claims || "shows no clear change in typing"}.`;
  return [headline, lines.filter(Boolean).join(" ")];
}

export function methodOf({ no_model_keystrokes_saved: none }) {
  if (!none) return "";
  const saved = shown("no_model_keystrokes_saved", none.after, 1);
  return `Keystrokes are counted on the whole suggestion bar, where the keyboard also offers words that you typed before. With no model at all, that saves ${saved}.`;
}
