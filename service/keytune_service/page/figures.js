// A report's figures. A change counts only if its whole interval agrees.

import { percent } from "./words.js";

export const FIGURES = {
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

const isLoss = (name) => name.endsWith("loss");
const lowerIsBetter = (name) => isLoss(name) || name.endsWith("replaced");

export const shown = (name, value, digits) => (isLoss(name) ? value.toFixed(3) : percent(value, digits));

export function trend(name, { low, high }) {
  if (low <= 0 && high >= 0) return "no clear change";
  const rose = low > 0;
  return rose === lowerIsBetter(name) ? "worse" : "better";
}

export const isWorse = (name, figure) => trend(name, figure) === "worse";
