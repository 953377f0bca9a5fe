// Forgetting a phrase, after a look at what would go, and allowing it again.

import { ask, onPress, onSubmit } from "./actions.js";
import { call, sessionPath } from "./api.js";
import { $, callout, el, fill } from "./dom.js";
import { addWords } from "./lists.js";
import { checkDraftAgain } from "./messages.js";
import { change, state, watch } from "./state.js";
import { versionsNamed } from "./story.js";
import { ON_THE_PHONE, tell } from "./undo.js";
import { capitalised, count, list } from "./words.js";

const BASE_MAY_KNOW =
  "The model that you uploaded was tuned before, and may still know it. To be sure, start from one that was not.";

const mayKnow = (numbers) =>
  `${capitalised(versionsNamed(numbers))} will stay, but may know it from text that was deleted earlier.`;

const staysBlocked = (words) =>
  `Your words not to suggest keep ${list(words)}, where anyone with your data can read it until you take it off.`;

export function setUpForget() {
  onSubmit($("forget-form"), forget);
  onPress($("allow"), allow);
  watch(
    ({ session }) => session.forgotten_phrases,
    ({ session }) => ($("allow").hidden = !session.forgotten_phrases),
  );
}

const look = (body) => call("POST", sessionPath("/forget?dry_run=true"), body);

async function forget() {
  const phrase = $("forget-phrase").value.trim();
  if (!phrase) return;
  const first = await look({ phrase });
  const effects = el("div", { role: "status" }, effectsOf(first));
  const near = nearSpellings(first.near);
  const known = el("div", {}, offerToBlock(first.base_suggests, []));
  const purge = el("input", { type: "checkbox" });
  const offer = el(
    "fieldset",
    { class: "choices", hidden: !first.versions_may_know },
    el("legend", {}, "If the spelling is right:"),
    el("label", {}, purge, `Delete ${versionsNamed(first.versions_may_know ?? [])} too`),
  );
  const request = () => ({ phrase, also: tickedIn(near), purge: purge.checked });
  async function lookAgain() {
    const asked = request();
    const seen = await look(asked).catch((error) => error);
    if (JSON.stringify(asked) !== JSON.stringify(request())) return;
    if (seen instanceof Error) return fill(effects, callout("bad", "", seen.message));
    fill(effects, effectsOf(seen));
    fill(known, offerToBlock(seen.base_suggests, tickedIn(known)));
  }
  for (const choices of [near, offer]) choices.addEventListener("change", lookAgain);
  const text = "From now on, a message that holds it is left out, whatever its capitals.";
  if (!(await ask(`Forget “${phrase}”?`, text, "Forget it", effects, known, offer, near))) return;

  tell("");
  const blocked = tickedIn(known);
  if (blocked.length) await addWords("block", blocked); // first, so that the new model is made without them
  const done = await change("POST", sessionPath("/forget"), request());
  $("forget-phrase").value = "";
  checkDraftAgain();
  const said = [
    `Forgotten. ${count(done.deleted, state.story.noun)} held it.`,
    done.versions_deleted && `${count(done.versions_deleted, "tuned version")} went with it.`,
    done.versions_may_know && mayKnow(done.versions_may_know),
    done.base_may_know && BASE_MAY_KNOW,
    done.stay_blocked && staysBlocked(done.stay_blocked),
    ON_THE_PHONE,
  ];
  tell(said.filter(Boolean).join(" "));
}

function effectsOf({ deleted, sample, words_deleted: words, versions_deleted: versions, total, ...rest }) {
  const messages = deleted
    ? `${count(deleted, state.story.noun)} will be deleted for good${deleted > sample.length ? ", such as these" : ""}:`
    : `No stored ${state.story.noun} holds it. Check the spelling.`;
  const why = deleted || words ? "" : " They may have learned it from text that is no longer here.";
  return [
    el("p", {}, el("b", {}, messages)),
    sample.length > 0 &&
      el(
        "ul",
        { class: "lines", tabindex: 0, "aria-label": "Will be deleted" },
        sample.map((text) => el("li", { dir: "auto" }, text)),
      ),
    words > 0 && el("p", {}, `${count(words, "word")} will be taken off your lists.`),
    versions > 0 && el("p", {}, `${count(versions, "tuned version")} will be deleted too.${why}`),
    versions > 0 && total > 0 && el("p", {}, "If the one in use is among them, a new one will be trained."),
    rest.versions_may_know && callout("warn", "", mayKnow(rest.versions_may_know)),
    rest.base_may_know && callout("warn", "", BASE_MAY_KNOW),
    rest.stay_blocked && el("p", {}, staysBlocked(rest.stay_blocked)),
  ];
}

const tickedIn = (choices) => [...choices.querySelectorAll(":checked")].map(({ value }) => value);

function offerToBlock(words, ticked) {
  const choice = (word) =>
    el("label", {}, el("input", { type: "checkbox", value: word, checked: ticked.includes(word) }), `Block ${word}`);
  return el(
    "fieldset",
    { class: "choices", hidden: !words.length },
    el("legend", {}, `The original model knows ${list(words)} too, and will go on suggesting it unless you block it:`),
    words.map(choice),
    el("small", {}, "A blocked word stays readable on your list of words not to suggest."),
  );
}

function nearSpellings(spellings) {
  const choice = (spelling) => el("label", {}, el("input", { type: "checkbox", value: spelling }), spelling);
  return el(
    "fieldset",
    { class: "choices", hidden: !spellings.length },
    el("legend", {}, "These spellings will stay, unless you tick them:"),
    spellings.map(choice),
  );
}

async function allow() {
  const phrase = $("forget-phrase").value.trim();
  if (!phrase) throw new Error("Type the phrase that was forgotten. keytune keeps no readable list of them.");
  const { was_forgotten: wasForgotten, allowed } = await change("POST", sessionPath("/allow"), { phrase });
  checkDraftAgain();
  if (!allowed) return tell(`A part of “${phrase}” is still forgotten. Allow that part too.`);
  if (!wasForgotten) return tell(`“${phrase}” is not among the forgotten phrases.`);
  $("forget-phrase").value = "";
  tell(`“${phrase}” is allowed again. To have its messages back, add them again.`);
}
