// Step 4: the current version's report in plain words. A change counts only if its whole interval agrees.

import { $, callout, el, fill } from "./dom.js";
import { watch } from "./state.js";
import { count, number, percent } from "./words.js";

const FIGURES = {
  keystrokes_saved: "Keystrokes saved",
  autocorrect: "Typos repaired",
  replaced: "Good words replaced",
  top3: "Next word suggested",
  top1: "Next word suggested first",
  loss: "Loss on your messages",
  dictionary_keystrokes_saved: "Keystrokes saved with a personal dictionary",
  dictionary_autocorrect: "Typos repaired with a personal dictionary",
  general_autocorrect: "Typos repaired in general text",
  general_replaced: "Good words replaced in general text",
  general_loss: "Loss on general text",
};
// The first three that a report has. A model without autocorrect has only the last.
const HEADLINE_FIGURES = ["keystrokes_saved", "autocorrect", "replaced", "top3"];

const isLoss = (name) => name.endsWith("loss");
const lowerIsBetter = (name) => isLoss(name) || name.endsWith("replaced");
const shown = (name, value, digits) => (isLoss(name) ? value.toFixed(3) : percent(value, digits));

export function setUpVerdict() {
  watch(
    ({ version, versions }) => [version?.version, versions.length > 0],
    ({ version, versions }) => {
      const waiting = versions.length
        ? "The original model is in use."
        : "The result appears here after training.";
      fill($("verdict"), version ? verdictOf(version.report) : el("p", { class: "quiet" }, waiting));
    },
  );
}

function verdictOf(report) {
  const [headline, explanation] = inWords(report);
  const tiles = HEADLINE_FIGURES.filter((name) => report.figures[name])
    .slice(0, 3)
    .map((name) => tile(name, report.figures[name]));
  const remarks = [
    ...report.notes,
    report.cut_short && "It ran out of time before it had learned everything.",
    report.skipped &&
      `It skipped ${count(report.skipped, "message")} in a language that the model lacks, or blank.`,
  ];
  return [
    el("p", { class: "headline" }, headline),
    el("p", { class: "quiet" }, explanation),
    tiles.length > 0 && el("dl", { class: "tiles" }, tiles),
    ...remarks.map((remark) => remark && callout("", "", remark)),
    el("details", {}, el("summary", {}, "All the figures"), detailsOf(report)),
  ];
}

function inWords({ figures, held_out: heldOut, finetuning_count: runs, settings }) {
  if (figures.loss) {
    const rival = runs > 1 ? "the model before it" : "the original";
    const price =
      figures.general_loss.low > 0 ? " In return, it is a little worse at other people's writing." : "";
    return [
      "The new model predicts your writing better.",
      `It beat ${rival} on ${number(heldOut)} of your newest messages, which it had not seen.${price}`,
    ];
  }
  if (settings.gate === false)
    return ["The new model was not tested.", "This run was started with testing off."];
  return [
    "The new model has learned from your messages.",
    "It is still good at general text, but there were too few messages to test whether it suits you better.",
  ];
}

function trend(name, { low, high }) {
  if (low <= 0 && high >= 0) return "no clear change";
  const rose = low > 0;
  return rose === lowerIsBetter(name) ? "worse" : "better";
}

function tile(name, figure) {
  const change = trend(name, figure);
  return el(
    "div",
    {},
    el("dt", {}, FIGURES[name]),
    el(
      "dd",
      {},
      el("span", { class: "quiet" }, `${shown(name, figure.before)} → `),
      shown(name, figure.after),
    ),
    el("dd", { class: change === "better" ? "tag good" : "tag" }, change),
  );
}

function detailsOf({ figures, reason, examples, steps }) {
  const row = (tag, ...cells) =>
    el(
      "tr",
      {},
      cells.map((cell) => el(tag, {}, cell)),
    );
  const rows = Object.entries(figures).map(([name, figure]) =>
    row(
      "td",
      FIGURES[name] ?? name,
      shown(name, figure.before, 1),
      shown(name, figure.after, 1),
      trend(name, figure),
    ),
  );
  return [
    el("p", {}, `It trained on ${count(examples, "message")} for ${count(steps, "step")}. ${reason}`),
    rows.length > 0 && el("table", {}, row("th", "Figure", "Before", "After", "Change"), rows),
  ];
}
