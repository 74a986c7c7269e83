/** The client of the HTTP API. Reading stops when the user leaves the screen. */

import { saveFile } from "./dom.js";
import { queryString, visitSignal } from "./route.js";
import { token } from "./token.js";

export const LONGEST_PAGE = 1000;
const ATTEMPTS_WHEN_THROTTLED = 3;

/** The `status` is 0 if the server gave no answer. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

const pause = () => new Promise((resolve) => setTimeout(resolve, 1000));

function lost(error) {
  if (error.name === "AbortError") throw error;
  throw new ApiError(0, "The connection is lost, or `knockon serve` has stopped.");
}

async function refusal(response) {
  const answer = await response.json().catch(() => null);
  return new ApiError(response.status, answer?.error?.message ?? response.statusText);
}

async function request(path, { method, query = {}, body, headers, signal = visitSignal() } = {}) {
  const isJson = body && !(body instanceof FormData);
  const options = {
    method: method ?? (body ? "POST" : "GET"),
    body: isJson ? JSON.stringify(body) : body,
    headers: {
      Authorization: `Bearer ${token()}`,
      ...(isJson && { "Content-Type": "application/json" }),
      ...headers,
    },
    signal,
  };
  for (let attempt = 1; ; attempt++) {
    const response = await fetch(`/v1${path}?${queryString(query)}`, options).catch(lost);
    if (response.ok) return response;
    if (response.status !== 429 || attempt === ATTEMPTS_WHEN_THROTTLED) {
      throw await refusal(response);
    }
    await pause();
  }
}

/** For the routes that sign a person in. */
export async function withoutToken(address, body) {
  const headers = { "Content-Type": "application/json" };
  const options = body && { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(address, options).catch(lost);
  if (!response.ok) throw await refusal(response);
  return response.json();
}

export const endSession = () => request("/session", { method: "DELETE", signal: null });

export const path = (...parts) => parts.map((part) => `/${encodeURIComponent(part)}`).join("");

export const get = async (path, query) => (await request(path, { query })).json();
export const getText = async (path) => (await request(path)).text();
export const post = async (path, body = {}) => (await request(path, { body })).json();
export const put = async (path, body) => (await request(path, { method: "PUT", body })).json();
export const patch = async (path, body) => (await request(path, { method: "PATCH", body })).json();
export const remove = (path, query) => request(path, { method: "DELETE", query });

/** Every item of a paged list. */
export async function getAll(path, query) {
  const items = [];
  for (;;) {
    const page = await get(path, { ...query, offset: items.length, limit: LONGEST_PAGE });
    items.push(...page.items);
    if (!page.items.length || items.length >= page.total) return items;
  }
}

export async function download(path, query, body) {
  const response = await request(path, { query, body, signal: null });
  const name = response.headers.get("Content-Disposition").split("''").pop();
  saveFile(decodeURIComponent(name), await response.blob());
}

const fileInWords = (_, value) =>
  value instanceof File ? [value.name, value.size, value.lastModified] : value;

/**
 * Gives a function that submits a job. Calling it again is safe: it gives the same job.
 * Submissions that ask for the same thing have the same `asks`.
 */
export function submission(path, body = {}) {
  const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
  async function submit() {
    const visit = visitSignal();
    const job = await (await request(path, { body, headers, signal: null })).json();
    visit.throwIfAborted();
    return job;
  }
  const asks = JSON.stringify([path, body instanceof FormData ? [...body] : body], fileInWords);
  return Object.assign(submit, { asks });
}

export const hasEnded = (job) => !["queued", "running"].includes(job.state);

/** EventSource cannot send the token, so the stream is read by hand. */
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { value, done } = await reader.read().catch(lost);
    if (done) return;
    const messages = (rest + value).split("\n\n");
    rest = messages.pop();
    yield* messages.map((message) => JSON.parse(message.slice("data: ".length)));
  }
}

/** Reports each change of a job, and gives the job once it has ended. */
export async function follow(job, onChange, signal = visitSignal()) {
  while (!hasEnded(job)) {
    for await (job of events(await request(path("jobs", job.id, "events"), { signal }))) {
      onChange(job);
    }
    if (!hasEnded(job)) await pause();
  }
  return job;
}
