// Requests to the service. Addresses are relative, so that they work under a proxy's path prefix.

import { askForKey, currentKey } from "./api-key.js";

const RETRIES = 4;
const LONGEST_WAIT = 30; // seconds

/** The service's refusal of a request. `photo` names the file at fault, if one is. */
class Refusal extends Error {
  constructor(status, problem) {
    super(cause(status, problem));
    this.status = status;
    this.photo = problem?.photo;
    this.isFinal = [403, 404, 409, 413, 422].includes(status); // sending the same again would not help
  }
}

/** Values that are empty are left out. */
export function withQuery(address, values) {
  const query = String(
    new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== "")),
  );
  return query ? `${address}?${query}` : address;
}

/** The JSON answer to a GET, or to a POST of `body`: a form, or a value to send as JSON. Errors are in plain words. */
export const request = async (address, options) => (await exchange(address, "json", options)).response;

/** The same for an answer that is a file. Its `warnings` are what the service says about it. */
export async function requestFile(address, options) {
  const reply = await exchange(address, "blob", options);
  const [, name = ""] =
    reply.getResponseHeader("Content-Disposition")?.match(/filename\*?=(?:utf-8''|")([^";]+)/i) ?? [];
  const warnings = JSON.parse(decodeURIComponent(reply.getResponseHeader("X-Warnings") ?? "[]"));
  const file = new File([reply.response], decodeURIComponent(name), { type: reply.response.type });
  return Object.assign(file, { warnings });
}

/** `say` hears the progress. */
async function exchange(address, type, { body, signal, say = () => {}, working = "Working…" } = {}) {
  let retries = 0;
  for (;;) {
    say(working);
    const key = currentKey();
    const onSent = (sent) => say(sent < 1 ? `Sending: ${Math.floor(sent * 100)}%` : working);
    const reply = await send(address, { type, body, key, signal, onSent });
    if (reply.status < 300 && reply.response) return reply;
    if (reply.status === 401) {
      say("Waiting for the API key…");
      if (key === currentKey()) await askForKey();
      continue;
    }
    const refusal = new Refusal(reply.status, await problemIn(reply));
    const retryAfter = [429, 503].includes(reply.status) && reply.getResponseHeader("Retry-After");
    if (!retryAfter || retries === RETRIES) throw refusal;
    const seconds = /^\d+$/.test(retryAfter) ? Math.min(Number(retryAfter), LONGEST_WAIT) : 5;
    retries += 1;
    say(`${refusal.message} Trying again in ${seconds} s (${retries} of ${RETRIES}).`);
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  }
}

/** XMLHttpRequest, because fetch can't report an upload's progress. */
function send(address, { type, body, key, signal, onSent }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const xhr = new XMLHttpRequest();
    xhr.open(body ? "POST" : "GET", address);
    xhr.responseType = type;
    if (key) xhr.setRequestHeader("Authorization", `Bearer ${key}`);
    xhr.upload.onprogress = (event) => onSent(event.loaded / event.total);
    xhr.onload = () => resolve(xhr);
    xhr.onerror = () => reject(new Error("The service can't be reached. Check your connection."));
    xhr.onabort = () => reject(new Error("The request was stopped."));
    signal?.addEventListener("abort", () => xhr.abort());
    const isJson = body && !(body instanceof FormData);
    if (isJson) xhr.setRequestHeader("Content-Type", "application/json");
    xhr.send(isJson ? JSON.stringify(body) : body);
  });
}

const problemIn = ({ response }) =>
  response instanceof Blob ? new Response(response).json().catch(() => null) : response;

function cause(status, problem) {
  if (typeof problem?.detail === "string") return problem.detail;
  if (status === 413) return "The upload is larger than this service takes.";
  return `The service gave no usable answer (HTTP ${status}).`;
}
