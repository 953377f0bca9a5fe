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
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (body) headers["Content-Type"] = body instanceof Blob ? "application/octet-stream" : "application/json";
  let response;
  try {
    const payload = body instanceof Blob ? body : JSON.stringify(body);
    response = await fetch(path, { method, headers, body: payload, cache: "no-store" });
    if (response.ok) return response.status === 204 ? null : await response.json();
  } catch {
    const orFile = body instanceof File ? ", and that the file can still be opened" : "";
    throw new Problem(0, `${SILENCE} Check that it is running${orFile}, and try again.`);
  }
  const problem = await response.json().catch(() => ({})); // a proxy's answer may be anything
  throw new Problem(response.status, problem.detail ?? `The server answered with status ${response.status}.`);
}
