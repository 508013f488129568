// What the service last said about the project as a whole, and sending it changes.

import { request, withQuery } from "../shared/api.js";
import { keep, kept } from "../shared/tab-memory.js";

const WHILE_WORKING = 1000; // milliseconds between looks at a job's progress
const WHILE_IDLE = 15_000;

export const KINDS = {
  observation: { task: "fungi", noun: "specimen", title: "Specimens" },
  plot: { task: "plants", noun: "plot", title: "Plots" },
};

/** The answers of `GET /project` and `GET /project/jobs`. */
export const state = { overview: null, jobs: [] };

/**
 * Sends "state" after each refresh, "records" when the counts or jobs changed, "model" when a model did, "undone" when
 * the person took a change back, and "look" when it is time to look for changes made elsewhere.
 */
export const events = new EventTarget();
export const announce = (type) => events.dispatchEvent(new Event(type));

export const mayChange = () => state.overview.may_change;
export const holdingsOf = (kind) => state.overview.holdings.find((each) => each.kind === kind);
export const recordCount = (kind) => Object.values(holdingsOf(kind).counts).reduce((sum, each) => sum + each, 0);
export const isEmpty = () => !Object.keys(KINDS).some(recordCount);
export const isOpen = (job) => ["waiting", "running"].includes(job.state);

export const ownName = () => kept("name") ?? "";
export const setOwnName = (name) => keep("name", name);

/** A change, under the person's name. */
export const post = (address, body, query) =>
  request(withQuery(`project/${address}`, { by: ownName(), ...query }), { body });

let latestKind = null;

/** The kind that an address names, or else the one last looked at, or else one that the project holds. */
export function kindIn({ kind }) {
  if (Object.hasOwn(KINDS, kind ?? "")) latestKind = kind;
  const kinds = Object.keys(KINDS);
  return latestKind ?? kinds.find(recordCount) ?? kinds.find((each) => holdingsOf(each).model) ?? kinds[0];
}

let asked = 0;
let lookedAt = 0;

export async function refresh() {
  const turn = (asked += 1);
  lookedAt = Date.now();
  const jobs = await request("project/jobs"); // first, so that the overview has all that a finished job did
  const overview = await request("project");
  if (turn < asked && state.overview) return;
  const before = { ...state };
  Object.assign(state, { overview, jobs });
  if (!before.overview) return;
  const differs = (part) => JSON.stringify(part(before)) !== JSON.stringify(part(state));
  announce("state");
  if (differs((each) => each.overview.holdings.map(({ model }) => model?.version))) announce("model");
  if (differs((each) => [each.overview.holdings, each.jobs.map((job) => [job.id, job.state])])) announce("records");
}

/** A look that fails isn't reported: the next one follows, and a failed change reports itself. */
export const refreshQuietly = () => refresh().catch(() => {});

export function watch() {
  let isLooking = false;
  async function look() {
    if (isLooking || document.hidden) return;
    isLooking = true;
    announce("look");
    await refreshQuietly();
    isLooking = false;
  }
  const isDue = () => state.jobs.some(isOpen) || Date.now() - lookedAt > WHILE_IDLE;
  setInterval(() => isDue() && look(), WHILE_WORKING);
  addEventListener("focus", look);
  document.addEventListener("visibilitychange", look);
}
