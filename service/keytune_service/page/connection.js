// Keeps the page in step with the server: follows the session's events, and comes back after any break.

import { complain, withdrawSilence } from "./actions.js";
import { credentials, sessionPath } from "./api.js";
import { $, say } from "./dom.js";
import { showSignIn } from "./sign-in.js";
import { refresh, state } from "./state.js";
import { record, trace } from "./trace.js";

const SIGNED_OUT = "This browser was signed out: its session was revoked, paired anew or deleted.";
const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 3000;

export async function stayConnected() {
  for (let wait = FIRST_WAIT_MS; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
    try {
      await refresh();
      $("steps").hidden = false;
      await follow(() => {
        wait = FIRST_WAIT_MS;
        say($("connection"), "");
        withdrawSilence();
      });
    } catch (error) {
      if (error.status === 401) {
        say($("connection"), "");
        complain($("sign-in"), SIGNED_OUT);
        return showSignIn();
      }
      if (error.status === undefined) reportError(error);
      say($("connection"), "Cannot reach keytune. Trying again; nothing is lost.");
    }
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

/** Resolves when the socket is lost. */
function follow(onOpen) {
  const after = Math.max(trace.seq, state.run?.after_seq ?? 0);
  const address = `${location.origin.replace("http", "ws")}${sessionPath(`/events?after=${after}&changes=true`)}`;
  const socket = new WebSocket(address, ["keytune", `bearer.${credentials().token}`]);
  const listening = new AbortController();
  const on = (target, type, listener) =>
    target.addEventListener(type, listener, { signal: listening.signal });

  return new Promise((resolve) => {
    function end() {
      listening.abort();
      socket.close();
      resolve();
    }
    on(socket, "open", onOpen);
    on(socket, "close", end);
    on(socket, "message", ({ data }) => {
      const event = JSON.parse(data);
      if (event.type !== "changed") record(event);
      if (["status", "done", "changed"].includes(event.type) && !event.share) refresh().catch(end);
    });
    // A socket can die unnoticed while a phone sleeps or changes its network.
    on(window, "online", end);
    on(window, "offline", end);
    on(document, "visibilitychange", () => document.hidden || end());
  });
}
