// Going back to a version, and deleting everything.

import { act, ask, onPress } from "./actions.js";
import { sessionPath } from "./api.js";
import { $, callout, el, fill, say } from "./dom.js";
import { messagesLearned } from "./figures.js";
import { discardDrafts } from "./messages.js";
import { nameOf } from "./model.js";
import { change, watch } from "./state.js";
import { count, moment } from "./words.js";

export const ON_THE_PHONE = "A model that is on your phone stays as it is until you import another.";

export function setUpUndo() {
  onPress($("delete-all"), deleteAll);
  watch(({ story }) => story.deleted, showDeleted);
  watch(({ versions, model, session }) => [versions, model.id, session.active_run], showVersions);
  watch(
    ({ session }) => [session.example_count, session.current_version],
    () => tell(""), // what was said is no longer how things are
  );
}

export const tell = (text) => say($("undo-status"), text);

/** It stands where text is deleted, and where versions are chosen. */
function showDeleted({ story: { deleted } }) {
  for (const place of [$("messages-deleted"), $("versions-deleted")]) {
    const click = ({ target }) => act(target, () => purge(deleted));
    const button = deleted && el("button", { click, class: "danger" }, deleted.action);
    fill(place, deleted && callout("warn", deleted.title, deleted.advice, button));
  }
}

async function purge({ action, consequence }) {
  if (!(await ask(`${action}?`, `${consequence} ${ON_THE_PHONE}`, "Delete"))) return;
  await change("POST", sessionPath("/purge"));
}

function showVersions({ versions, version: current, model, models, session, story }) {
  function row(number, title, about) {
    const click = ({ target }) => act(target, () => rollBack(number, title));
    const button = el(
      "button",
      { click, disabled: Boolean(session.active_run), "aria-label": `Use ${title}` },
      "Use",
    );
    const inUse = number === (current?.version ?? 0);
    const words = el("span", {}, el("b", {}, title), el("small", {}, about));
    return el("li", {}, words, inUse ? el("span", { class: "tag good" }, "in use") : button);
  }
  function about({ created, report, model: baseId, holds_deleted: holdsDeleted }) {
    const base = baseId !== model.id && models.find(({ id }) => id === baseId);
    const messages = count(messagesLearned(report), story.noun);
    return [moment(created), messages, base && nameOf(base), holdsDeleted && "holds deleted text"]
      .filter(Boolean)
      .join(" · ");
  }
  const tuned = versions.map((version) => row(version.version, `Version ${version.version}`, about(version)));
  $("versions-part").hidden = !versions.length;
  fill($("versions"), tuned.reverse(), row(0, "Original", nameOf(model)));
}

async function rollBack(version, title) {
  await change("POST", sessionPath("/rollback"), { version });
  tell(`${title} is in use. Download it in step 5. ${ON_THE_PHONE}`);
}

async function deleteAll() {
  const text =
    "Your messages, words, uploaded models, tuned versions and forgotten phrases are deleted for good.";
  if (!(await ask("Delete everything?", text, "Delete everything"))) return;
  tell("");
  await change("POST", sessionPath("/clear"));
  discardDrafts();
  for (const box of $("steps").querySelectorAll("textarea, input:not([type]), input[type=search]")) box.value = "";
  for (const error of $("steps").querySelectorAll(".error")) say(error, ""); // one may quote a word or a file's name
  tell(`Everything is deleted. ${ON_THE_PHONE}`);
}
