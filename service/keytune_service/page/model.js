// Step 1: choosing or uploading the base model.

import { act, ask, onPick, onPress } from "./actions.js";
import { call, sessionPath } from "./api.js";
import { $, callout, el, fill, say } from "./dom.js";
import { outcomeOf } from "./lists.js";
import { STARTER, STARTERS } from "./starters.js";
import { change, state, watch } from "./state.js";
import { count, language, list, megabytes, moment } from "./words.js";

export function setUpModel() {
  onPick($("model-upload"), $("model-file"), ([file]) => file && uploadModel(file));
  onPress($("model-remove"), removeUnused);
  $("models").addEventListener("change", ({ target }) => act(target, () => choose(target.value)));
  watch(({ models }) => models, showModels);
  watch(({ model }) => model, showChosen);
  watch(({ words }) => words, () => fill($("backup-outcome"))); // it quotes words, which may be deleted
  watch(
    (now) => [now.session.active_run, unused(now).length],
    ({ session }) => {
      $("models").disabled = $("model-upload").disabled = Boolean(session.active_run);
      $("model-remove").hidden = !unused(state).length;
    },
  );
}

/** One that cannot be read is left for its upload to report. */
export async function isZip(file) {
  const start = await file.slice(0, 2).text().catch(() => "");
  return start === "PK";
}

/** Or the keyboard's settings backup. */
export function uploadModel(file) {
  return act($("model-upload"), async () => {
    say($("model-status"), `Checking ${file.name}…`);
    fill($("backup-outcome"));
    try {
      const query = new URLSearchParams({ name: file.name.slice(-255) });
      if (await isZip(file)) showBackup(await change("POST", sessionPath("/backup"), file));
      else await choose((await call("POST", `/v1/models?${query}`, file)).id);
    } catch (error) {
      throw error.status === 422 ? new Error(`keytune cannot use ${file.name}. ${error.message}`) : error;
    } finally {
      say($("model-status"), "");
    }
  });
}

function showBackup({ model, dictionary, blocked, notes }) {
  const lines = [
    model && `Its model, ${nameOf(model)}, is chosen.`,
    `Personal dictionary: ${outcomeOf(dictionary)}`,
    `Word Blacklist: Added ${count(blocked, "word")} not to suggest.`,
  ];
  fill($("backup-outcome"), callout("", "From your backup", ...lines, ...notes));
}

export function keyboardWarning(problems, advice) {
  const title = "FUTO Keyboard cannot load this model.";
  return problems.length > 0 && callout("bad", title, `That is because ${list(problems)}.`, advice);
}

export const nameOf = (model) => STARTERS[model.id]?.name || model.file_name || model.name || "Unnamed model";

/** Uploads that neither the session nor any of its versions rests on. */
function unused({ session, models, versions }) {
  const used = [session, ...versions].map(({ model }) => model);
  return models.filter((model) => model.session && !used.includes(model.id));
}

async function removeUnused() {
  const models = unused(state);
  const text = `This deletes keytune's copy of ${list(models.map(nameOf))}. Keep your own, if you may need it again.`;
  if (!(await ask(`Remove ${count(models.length, "unused upload")}?`, text, "Remove"))) return;
  for (const { id } of models) await change("DELETE", `/v1/models/${id}`);
}

async function choose(model) {
  try {
    await change("PATCH", sessionPath(), { model });
  } finally {
    tick();
  }
}

function tick() {
  for (const radio of $("models").elements) radio.checked = radio.value === state.model.id;
}

function showModels({ models }) {
  const choice = (model) =>
    el(
      "label",
      {},
      el("input", { type: "radio", name: "model", value: model.id }),
      el("span", {}, el("b", {}, nameOf(model)), el("small", {}, describe(model))),
    );
  const starterFirst = (a, b) => (b.id === STARTER) - (a.id === STARTER);
  fill($("models"), [...models].sort(starterFirst).map(choice));
  tick();
}

function describe(model) {
  const facts = [
    model.file_name && model.name,
    list(model.languages.map(language)),
    megabytes(model.bytes),
    model.finetuning_count && `tuned ${count(model.finetuning_count, "time")}`,
    model.created && `uploaded ${moment(model.created)}`,
    STARTERS[model.id]?.about,
  ];
  return facts.filter(Boolean).join(" · ");
}

function showChosen({ model }) {
  tick();
  fill(
    $("model-warnings"),
    model.takes_chats
      ? callout("", "This model is for chats.", "It learns to answer as your examples do. FUTO Keyboard cannot load it.")
      : keyboardWarning(model.keyboard_problems, "You can train it, but do not import the result."),
    model.finetuning_count > 0 &&
      callout("", "", "This file was tuned before. keytune cannot make it forget what it learned then."),
  );
  const lines = model.history.length ? model.history : ["Its file records no history."];
  fill(
    $("model-history"),
    lines.map((line) => el("li", {}, line)),
  );
}
