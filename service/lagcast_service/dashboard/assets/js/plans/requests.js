// Asking for a stream's plans, and changing them.

import { useAnswer } from "../answers.js";
import { request, streamPath } from "../api.js";

export const planRoute = (plan, rest = "") => `/plans/${encodeURIComponent(plan)}${rest}`;

export const usePlans = (stream, wanted = true) =>
  useAnswer(stream, wanted && "plans", (get) => get("/plans"));

/** Gives the answer once the page knows of the change. */
export async function changePlan({ app, stream }, plan, rest, options, query = {}) {
  const response = await request(streamPath(stream.name, planRoute(plan, rest)), query, options);
  const answer = response.status === 204 ? null : await response.json();
  await app.refresh();
  return answer;
}
