// Requests to the service, and the session's token that they carry.

const STORED = "keytune.session";
export const SILENCE = "keytune did not answer.";

/** The server said no, or with status 0 said nothing. */
export class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** `{id, token}`, or null. A cookie would also go to every other port of this machine. */
export const credentials = () => JSON.parse(localStorage.getItem(STORED));

export function keepCredentials({ id, token }) {
  localStorage.setItem(STORED, JSON.stringify({ id, token }));
}

export const sessionPath = (rest = "") => `/v1/sessions/${credentials().id}${rest}`;

/** A `Blob` is sent as it is, and any other body as JSON. Gives the answer's JSON, or throws a `Problem`. */
export async function call(method, path, body, token = credentials()?.token) {
  const response = await send(method, path, body, token);
  return response.status === 204 ? null : response.json().catch(() => Promise.reject(silence(body)));
}

/** Posts `body`, and yields the JSON of each server-sent event. `signal` hangs up. */
export async function* stream(path, body, signal) {
  const response = await send("POST", path, body, credentials().token, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(() => Promise.reject(silence(body)));
    signal.throwIfAborted();
    if (done) return;
    const events = (rest + value).split("\n\n");
    rest = events.pop();
    yield* events.map((event) => JSON.parse(event.slice("data: ".length)));
  }
}

async function send(method, path, body, token, signal) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (body) headers["Content-Type"] = body instanceof Blob ? "application/octet-stream" : "application/json";
  const payload = body instanceof Blob ? body : JSON.stringify(body);
  const options = { method, headers, body: payload, cache: "no-store", signal };
  const response = await fetch(path, options).catch(() => Promise.reject(silence(body)));
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({})); // a proxy's answer may be anything
  throw new Problem(response.status, problem.detail ?? `The server answered with status ${response.status}.`);
}

function silence(body) {
  const orFile = body instanceof File ? ", and that the file can still be opened" : "";
  return new Problem(0, `${SILENCE} Check that it is running${orFile}, and try again.`);
}
