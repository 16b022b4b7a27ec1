// Requests to the REST API, with the key when one is needed.

import { askForKey, currentKey } from "./key.js";

/** `status` is 0 when no answer came. `field` is the column, setting or parameter at fault. */
export class ApiError extends Error {
  constructor(status, detail, field) {
    super(detail);
    Object.assign(this, { status, field });
  }

  /** Whether the same request may well succeed later. */
  get passing() {
    return this.status === 0 || this.status >= 500;
  }
}

const unanswered = () => {
  throw new ApiError(0, "The service does not answer");
};

/** `path` is under v1/streams. An array in `query` repeats the parameter. */
export async function request(path, query = {}, options = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, value]),
  );
  const url = `v1/streams${path}?${new URLSearchParams(pairs)}`;
  for (;;) {
    const key = currentKey();
    const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
    const response = await fetch(url, { ...options, headers, cache: "no-store" }).catch(unanswered);
    if (response.ok) return response;
    if (response.status !== 401) {
      const { detail, field } = await response.json().catch(() => ({}));
      throw new ApiError(response.status, detail ?? `HTTP ${response.status}`, field);
    }
    if (key === currentKey()) await askForKey();
  }
}

export const getJson = async (...parts) => (await request(...parts)).json().catch(unanswered);

export const streamPath = (name, route = "") => `/${encodeURIComponent(name)}${route}`;

export const withJson = (method, document) => ({
  method,
  headers: { "Content-Type": "application/json" },
  body: JSON.stringify(document),
});

/** For answers that a stream may not have, such as those about a series that it lacks. */
export function unlessRefused(answer, otherwise) {
  return answer.catch((error) => {
    if (error instanceof ApiError && !error.passing) return otherwise;
    throw error;
  });
}

/** The streams, whether the key may write, and the time on the service's clock. */
export async function listStreams() {
  const response = await request("");
  return {
    streams: await response.json().catch(unanswered),
    mayWrite: response.headers.get("Lagcast-Access") !== "read",
    now: Date.parse(response.headers.get("Date")) || Date.now(),
  };
}
