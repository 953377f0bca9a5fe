// The offer, in step 1, to move from an older starter to the new one.

import { onPress } from "./actions.js";
import { sessionPath } from "./api.js";
import { $, say } from "./dom.js";
import { STARTER, STARTERS } from "./starters.js";
import { change, state, watch } from "./state.js";
import { startTraining } from "./training.js";

export function setUpMove() {
  onPress($("move"), move);
  watch((now) => [now.model.id, now.session.active_run, adviceOf(now)], showOffer);
}

/** Training waits for the owner if it would delete the version that they are leaving. Step 3 says so. */
async function move() {
  const left = state.session.current_version;
  await change("PATCH", sessionPath(), { model: STARTER });
  if (state.story.training.possible && !state.session.next_displaced.includes(left)) await startTraining();
}

function adviceOf({ session, version }) {
  const lines = [
    "It suggests and corrects better than the one that you are using.",
    session.example_count > 0 && "Moving keeps your messages and words, and trains the new one on them.",
    version && `Version ${version.version} stays under Versions, so you can go back to it.`,
    version && session.keep_days && "Messages that have expired cannot be learned again.",
    session.active_run && "You can move when this training has ended.",
  ];
  return lines.filter(Boolean).join(" ");
}

function showOffer(now) {
  $("move-offer").hidden = now.model.id === STARTER || !(now.model.id in STARTERS);
  $("move").disabled = Boolean(now.session.active_run);
  say($("move-advice"), adviceOf(now));
}
