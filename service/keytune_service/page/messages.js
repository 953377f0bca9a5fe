// Step 2: pasted text and files wait as drafts, and are stored only once the person has seen what would be.

import { complain, onPick, onPress } from "./actions.js";
import { call, sessionPath } from "./api.js";
import { $, fill, say } from "./dom.js";
import { previewOf, summaryOf } from "./preview.js";
import { forgetNames, hideSenders, ownNames, setUpSenders, showSenders } from "./senders.js";
import { change, watch } from "./state.js";
import { count, number } from "./words.js";

const TYPING_PAUSE_MS = 300;
const PASSING_FAULTS = [0, 408, 429];
const MAYBE_ADDED = "The messages may have been stored. If they are under What you have added, undo that.";

/** Each is `{name, data, pasted?, senders?, adding?, discarded?}`. The first is the one shown. */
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
  setUpSenders((names) => {
    drafts[0].senders = names;
    check(drafts[0]);
  });
  onPress($("draft-add"), add);
  onPress($("draft-retry"), () => check(drafts[0]));
  onPress($("draft-discard"), discard);
  watch(({ session }) => [session.example_count, session.new_examples], showTotal);
}

export function offerFiles(files) {
  drafts = [...files.map((file) => ({ name: file.name, data: file })), ...drafts];
  showFirst();
  $("draft-name").focus();
}

export function discardDrafts() {
  drafts = [];
  $("paste").value = "";
  forgetNames();
  showFirst();
}

/** For when the answer may have changed. */
export const checkDraftAgain = () => showFirst();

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
  const known = Object.keys(receipt.senders).filter((name) => ownNames().includes(name));
  if (!receipt.preview && !draft.senders && known.length) {
    draft.senders = known;
    return check(draft);
  }
  showDraft(draft, receipt, known);
}

function showDraft(draft, receipt, known) {
  // A file's only sender may be the other side of a chat, so a new name must be ticked.
  const lone = receipt.preview && !draft.senders ? Object.keys(receipt.senders) : [];
  const isStranger = lone.length > 0 && !known.length && ownNames().length > 0;
  const isReady = receipt.preview && !isStranger;
  const doubt = isStranger ? `Only ${lone[0]} wrote in this file. If that is you too, tick the name.` : "";
  showSenders(receipt, draft.senders ?? (isStranger ? [] : lone));
  say($("draft-summary"), isReady ? summaryOf(receipt) : doubt);
  fill($("draft-preview"), isReady && previewOf(receipt));
  say($("draft-add"), `Add ${count(receipt.added, "message")}`);
  $("draft-add").hidden = !(isReady && receipt.added);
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

function importPath({ name, pasted, senders = [] }, options = {}) {
  const query = new URLSearchParams({ name: pasted ? "" : name, ...options });
  for (const sender of senders) query.append("sender", sender);
  return sessionPath(`/imports?${query}`);
}

function showTotal({ session: { example_count: total, new_examples: fresh } }) {
  const news = fresh && fresh < total ? `, ${number(fresh)} of them not learned yet` : "";
  const text = total
    ? `You have added ${count(total, "message")}${news}.`
    : "A few hundred are a start, and a few thousand are better. You see what will be used before it is stored.";
  say($("messages-total"), text);
}
