// Getting in. The browser trades a single-use code for a token that opens the page's session and nothing else.

import { complain, onSubmit } from "./actions.js";
import { call, credentials, keepCredentials } from "./api.js";
import { $ } from "./dom.js";

const CODE = /^(?:.*#code=)?((?:[a-z\d]{4}[- ]?){4})$/i;

/** Uses the code in the address, if there is one. Resolves to whether this browser has a token. */
export async function signIn() {
  onSubmit($("sign-in-form"), async () => {
    await redeem(await codeFor($("sign-in-secret").value.trim()));
    location.reload();
  });
  addEventListener("hashchange", () => codeInAddress() && location.reload());
  addEventListener("storage", () => location.reload()); // another tab has signed in

  try {
    const code = codeInAddress();
    if (code) {
      history.replaceState(null, "", location.pathname);
      await redeem(code).catch((error) => complain($("sign-in"), error.message));
    }
    return Boolean(credentials());
  } catch {
    complain($("sign-in"), "This browser does not let the page remember you. Allow it to store site data.");
    return false;
  }
}

export function showSignIn() {
  $("steps").hidden = true;
  $("sign-in").hidden = false;
}

const codeInAddress = () => new URLSearchParams(location.hash.slice(1)).get("code");

async function redeem(code) {
  try {
    keepCredentials(await call("POST", "/v1/pair", { code }));
  } catch (error) {
    throw error.status === 403 ? new Error("That link or code has been used, or is too old.") : error;
  }
}

/** The owner's token serves only to get a code, and is not kept. */
async function codeFor(secret) {
  const unknown = new Error("That is neither a link, a code nor the owner's token.");
  if (/[^ -~]/.test(secret)) throw unknown; // no header could carry it
  try {
    return (await call("POST", "/v1/invitations", { page: true }, secret)).code;
  } catch (error) {
    const code = secret.match(CODE)?.[1];
    if (code) return code;
    throw error.status === 401 ? unknown : error;
  }
}
