// A report's figures. A change counts only if its whole interval agrees.

import { list, percent } from "./words.js";

export const FIGURES = {
  exact_match: "Right answers",
  chrf: "Closeness (chrF)",
  valid_json: "Answers in valid JSON",
  preferred: "Pairs won by the chosen answer",
  bar_keystrokes_saved: "Keystrokes saved",
  keystrokes_saved: "Keystrokes saved by the model alone",
  no_model_keystrokes_saved: "Keystrokes saved with no model",
  autocorrect: "Typos repaired",
  replaced: "Good words replaced",
  top3: "Next word suggested",
  top1: "Next word suggested first",
  loss: "Loss on your messages",
  dictionary_keystrokes_saved: "Keystrokes saved with a personal dictionary",
  dictionary_autocorrect: "Typos repaired with a personal dictionary",
  general_autocorrect: "Typos repaired in general text",
  general_replaced: "Good words replaced in general text",
  general_kept: "General answers kept",
  general_loss: "Loss on general text",
};

// What each tile says if it is better, and if it is worse.
const CLAIMS = {
  bar_keystrokes_saved: ["saves more keystrokes", "saves fewer keystrokes"],
  keystrokes_saved: ["saves more keystrokes", "saves fewer keystrokes"],
  autocorrect: ["repairs more typos", "repairs fewer typos"],
  replaced: ["replaces fewer good words", "replaces more good words"],
  top3: ["suggests the next word more often", "suggests the next word less often"],
};
const CHAT_CLAIMS = {
  preferred: ["leans more to the chosen answers", "leans less to the chosen answers"],
  exact_match: ["is right more often", "is right less often"],
  chrf: ["comes closer to the wanted answers", "is further from the wanted answers"],
  valid_json: ["writes valid JSON more often", "writes valid JSON less often"],
  general_kept: ["keeps its general answers", "has lost general answers"],
};
const ALL_CLAIMS = { ...CLAIMS, ...CHAT_CLAIMS };

const isLoss = (name) => name.endsWith("loss");
const lowerIsBetter = (name) => isLoss(name) || name.endsWith("replaced");

export const shown = (name, value, digits) => (isLoss(name) ? value.toFixed(3) : percent(value, digits));

export function trend(name, { low, high }) {
  if (low <= 0 && high >= 0) return "no clear change";
  const rose = low > 0;
  return rose === lowerIsBetter(name) ? "worse" : "better";
}

export const isWorse = (name, figure) => trend(name, figure) === "worse";

/** The figures that get a tile. An older report lacks the whole bar, and a model without autocorrect has only the last. */
export const tilesOf = (figures) => [
  ...Object.keys(CLAIMS)
    .filter((name) => figures[name] && !(name === "keystrokes_saved" && figures.bar_keystrokes_saved))
    .slice(0, 3),
  ...Object.keys(CHAT_CLAIMS).filter((name) => figures[name]),
];

/** What the tiles say that are better, and then those that are worse. Empty if none is either. */
export function claimsOf(figures) {
  const claims = (change, side) =>
    tilesOf(figures)
      .filter((name) => trend(name, figures[name]) === change)
      .map((name) => ALL_CLAIMS[name][side]);
  return ["better", "worse"].map(claims).map(list).filter(Boolean).join(", but ");
}

/** 0.1.0 gave only the stretch that was learned. */
export const messagesLearned = ({ examples, examples_learned: learned, learned: span }) =>
  learned ?? Math.min(examples, span ? span[1] - span[0] : examples);
