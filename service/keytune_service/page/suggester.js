// keytune's own answer for a word. The bar and the space bar share it, so space puts in what the bar has marked.

import { call, sessionPath } from "./api.js";
import { state } from "./state.js";

const LONGEST_WORD = 48;

let last = null;

/** All that an answer depends on, beside the word. */
export const knowledge = () => JSON.stringify([state.version?.version, state.session.example_count, state.words]);

export async function answerFor({ context, typed, taps }) {
  if ([...typed].length > LONGEST_WORD) return { suggestions: [], autocorrect: null, joins: false };
  const body = { context, typed, taps };
  const key = JSON.stringify([body, knowledge()]);
  if (last?.key !== key) last = { key, answer: call("POST", sessionPath("/suggest"), body) };
  try {
    return await last.answer;
  } catch (error) {
    if (last?.key === key) last = null;
    throw error;
  }
}
