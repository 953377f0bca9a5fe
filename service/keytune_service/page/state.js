// What the server holds. The page keeps nothing of its own, which is why a reload loses nothing.

import { call, sessionPath } from "./api.js";
import { runsWithAnswers, storyOf } from "./story.js";

const MOST_READS = 5;

/** `model` is the session's base. `version` is the current one, and null while the base is served. `answers` go by run. */
export const state = {
  session: null,
  imports: [],
  models: [],
  model: null,
  versions: [],
  version: null,
  run: null,
  words: null,
  answers: {},
  story: null,
};

const watchers = [];
let turn = Promise.resolve();
let waiting = null;

/** Calls `render` whenever what `pick` takes from the state has changed. Rendering less often keeps the focus. */
export function watch(pick, render) {
  let shown;
  watchers.push(() => {
    const picked = JSON.stringify([pick(state)]);
    if (picked !== shown) render(state);
    shown = picked;
  });
}

/** Reads the state again. Reads take turns, so that an old answer never replaces a newer one. */
export function refresh() {
  waiting ??= turn.then(() => {
    waiting = null;
    return read();
  });
  turn = waiting.catch(() => {});
  return waiting;
}

/** A request that changes the state. It is read again after a refusal too, since the page may have been behind. */
export async function change(method, path, body) {
  try {
    return await call(method, path, body);
  } finally {
    await refresh().catch(() => {}); // connection.js reports a server that has gone
  }
}

/** The session is read first and last. If it has changed in between, the parts may not belong together. */
async function read() {
  let session = await call("GET", sessionPath());
  for (let tries = MOST_READS; tries > 0; tries--) {
    const before = session;
    const [[run = null], versions, models, imports, words] = await Promise.all([
      call("GET", sessionPath("/runs?limit=1")),
      call("GET", sessionPath("/versions")),
      call("GET", "/v1/models"),
      call("GET", sessionPath("/imports")),
      call("GET", sessionPath("/words")),
    ]);
    const inUse = versions.find(({ current }) => current);
    const answers = Object.fromEntries(await Promise.all(runsWithAnswers(run, inUse).map(answersOf)));
    session = await call("GET", sessionPath());
    if (tries > 1 && outline(session) !== outline(before)) continue;
    const model = models.find(({ id }) => id === session.model) ?? state.model;
    const version = versions.find(({ version }) => version === session.current_version) ?? null;
    Object.assign(state, { session, imports, models, model, versions, version, run, words, answers });
    state.story = storyOf(state);
    return watchers.forEach((watcher) => watcher());
  }
}

/** The run may have been deleted since it was listed. */
async function answersOf(run) {
  const none = (error) => (error.status === 404 ? [] : Promise.reject(error));
  return [run, await call("GET", `/v1/runs/${run}/answers`).catch(none)];
}

const outline = (session) => String([session.model, session.current_version, session.active_run]);
