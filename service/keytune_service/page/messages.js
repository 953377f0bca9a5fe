// Step 2: pasted text and files wait as drafts, and are stored only once the person has seen what would be.

import { complain, onPick, onPress } from "./actions.js";
import { call, sessionPath } from "./api.js";
import { $, fill, say } from "./dom.js";
import { previewOf, summaryOf } from "./preview.js";
import {
  choiceOf,
  hideSenders,
  knownNames,
  ownNames,
  sendersOf,
  setUpSenders,
  showSenders,
  unclearChats,
} from "./senders.js";
import { change, state, watch } from "./state.js";
import { count, number } from "./words.js";

const TYPING_PAUSE_MS = 300;
const PASSING_FAULTS = [0, 408, 429];
const MAYBE_ADDED = "The messages may have been stored. If they are under What you have added, undo that.";

/** Each is `{name, data, pasted?, choice?, adding?, discarded?}`. The first is the one shown. */
let drafts = [];
let newestCheck = null;

export function setUpMessages() {
  let timer;
  $("paste").addEventListener("input", () => {
    clearTimeout(timer);
    newestCheck = null;
    $("draft-add").hidden = true; // it would add the text as it was
    timer = setTimeout(offerPasted, TYPING_PAUSE_MS);
  });
  onPick($("messages-choose"), $("messages-file"), offerFiles);
  setUpSenders((choice) => {
    drafts[0].choice = choice;
    check(drafts[0]);
  });
  onPress($("draft-add"), add);
  onPress($("draft-retry"), () => check(drafts[0]));
  onPress($("draft-discard"), discard);
  watch(({ session, story }) => [session.example_count, session.new_examples, story.noun], showTotal);
  watch(
    ({ session, imports }) => [session.example_count, imports],
    () => drafts[0]?.adding || drafts[0]?.discarded || checkDraftAgain(),
  );
}

export function offerFiles(files) {
  drafts = [...files.map((file) => ({ name: file.name, data: file })), ...drafts];
  showFirst();
  $("draft-name").focus();
}

export function discardDrafts() {
  drafts = [];
  $("paste").value = "";
  showFirst();
}

/** For when the answer may have changed. A name that was only remembered may have been taken back since. */
export function checkDraftAgain() {
  for (const draft of drafts) if (draft.choice?.guessed) draft.choice = null;
  if (drafts.length) showFirst();
}

function offerPasted() {
  const text = $("paste").value;
  drafts = drafts.filter(({ pasted }) => !pasted);
  if (text.trim()) drafts.unshift({ name: "Pasted text", data: new Blob([text]), pasted: true });
  showFirst();
}

function dismiss(draft) {
  drafts = drafts.filter((other) => other !== draft);
  if (draft.pasted && !drafts.some(({ pasted }) => pasted)) $("paste").value = "";
  showFirst();
}

function showFirst() {
  const [draft, ...others] = drafts;
  newestCheck = null;
  $("draft").hidden = !draft;
  hideSenders();
  fill($("draft-preview"));
  complain($("messages"), "");
  say($("draft-name"), draft ? draft.name + (others.length ? ` (${others.length} more to come)` : "") : "");
  if (draft) check(draft);
}

async function check(draft) {
  const thisCheck = (newestCheck = Symbol());
  $("draft-add").hidden = $("draft-retry").hidden = true;
  fill($("draft-preview"));
  complain($("messages"), "");
  say($("draft-summary"), "Reading…");
  let receipt;
  try {
    if (!draft.data.size) throw new Error("This file is empty.");
    receipt = await call("POST", importPath(draft, { dry_run: true, preview: true }), draft.data);
  } catch (error) {
    if (thisCheck !== newestCheck) return;
    say($("draft-summary"), "");
    $("draft-retry").hidden = !(PASSING_FAULTS.includes(error.status) || error.status >= 500);
    const tooLarge = "This file is too large. Export the chat without media, or split the file.";
    return complain($("messages"), error.status === 413 ? tooLarge : error.message);
  }
  if (thisCheck !== newestCheck) return;
  if (!draft.choice && Object.keys(receipt.senders).length) {
    const names = firstGuess(receipt);
    draft.choice = { ...choiceOf(names), guessed: true };
    const isAnswered = receipt.preview ? names.length : !names.length && !receipt.files.some(({ used }) => used);
    if (!isAnswered) return check(draft);
  }
  showDraft(draft, receipt);
}

/** A file's only sender may be the other side of a chat, so a name that is new must be ticked. */
function firstGuess(receipt) {
  return receipt.preview && !ownNames().size ? Object.keys(receipt.senders) : knownNames(receipt);
}

function showDraft(draft, receipt) {
  const choice = draft.choice ?? choiceOf([]);
  const isReady = receipt.preview && (!draft.choice || receipt.files.some(({ used }) => used));
  showSenders(receipt, choice);
  say($("draft-summary"), isReady ? summaryOf(receipt) : questionOf(receipt, choice));
  fill($("draft-preview"), isReady && previewOf(receipt));
  say($("draft-add"), receipt.added ? `Add ${count(receipt.added, state.story.noun)}` : "Add anyway");
  $("draft-add").hidden = !(isReady && receipt.id);
}

function questionOf(receipt, choice) {
  const unclear = unclearChats(receipt, choice).length;
  const [first, ...others] = Object.keys(receipt.senders);
  if (unclear) return `In ${count(unclear, "chat")}, a name that you ticked may be someone else's. Choose who you are there.`;
  return others.length ? "" : `Only ${first} wrote in this file. If that is you, tick the name.`;
}

async function add() {
  const [draft] = drafts;
  draft.adding = change("POST", importPath(draft), draft.data);
  try {
    await draft.adding;
  } finally {
    draft.adding = null;
  }
  if (!draft.discarded) dismiss(draft);
}

/** A request that is on its way cannot be called back, so what it stores is deleted again. */
async function discard() {
  const [draft] = drafts;
  if (draft.adding) {
    draft.discarded = true;
    say($("draft-summary"), "Discarding…");
    try {
      const { id } = await draft.adding;
      if (id) await change("DELETE", sessionPath(`/imports/${id}`));
    } catch (error) {
      dismiss(draft);
      if (error.status === 0 || error.status >= 500) throw new Error(MAYBE_ADDED);
      return;
    }
  }
  dismiss(draft);
}

function importPath({ name, pasted, choice }, options = {}) {
  const query = new URLSearchParams({ name: pasted ? "" : name, ...options });
  for (const sender of choice ? sendersOf(choice) : []) query.append("sender", sender);
  return sessionPath(`/imports?${query}`);
}

function showTotal({ session: { example_count: total, new_examples: fresh }, story }) {
  const news = fresh && fresh < total ? `, ${number(fresh)} of them not learned yet` : "";
  const start = story.isChat
    ? "Each is a prompt with the answer that you want. Thirty are a start, and a few hundred are better."
    : "A few hundred are a start, and a few thousand are better.";
  const text = total
    ? `You have added ${count(total, story.noun)}${news}.`
    : `${start} You see what will be used before it is stored.`;
  say($("messages-total"), text);
}
