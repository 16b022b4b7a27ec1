// Requests to the REST API, with the key when one is needed.

import { askForKey, currentKey } from "./key.js";

export class ApiError extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** `path` is under v1/streams. An array in `query` repeats the parameter. */
export async function request(path, query = {}, options = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, value]),
  );
  const url = `v1/streams${path}?${new URLSearchParams(pairs)}`;
  for (;;) {
    const key = currentKey();
    const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
    const response = await fetch(url, { ...options, headers, cache: "no-store" });
    if (response.ok) return response;
    if (response.status !== 401) {
      const problem = await response.json().catch(() => ({}));
      throw new ApiError(response.status, problem.detail ?? `HTTP ${response.status}`);
    }
    if (key === currentKey()) await askForKey();
  }
}

export const getJson = async (...parts) => (await request(...parts)).json();

export const streamPath = (name, route = "") => `/${encodeURIComponent(name)}${route}`;

/** For extras that a stream without a model does not have yet. */
export function unlessRefused(answer, otherwise) {
  return answer.catch((error) => {
    if (error instanceof ApiError && error.status < 500) return otherwise;
    throw error;
  });
}
