// Showing the service's long work: its progress, what came of it, and what it skipped.

import { request } from "../shared/api.js";
import { arrange, el } from "../shared/dom.js";
import { count, when } from "../shared/words.js";
import { decision } from "./controls.js";
import { showRefusal } from "./saving.js";
import { events, isOpen, KINDS, post, refreshQuietly, state } from "./state.js";

const TITLES = { add: "Adding files", learn: "Learning", undo_learning: "Undoing the learning" };
const STATES = { waiting: "Waiting", running: "Running", done: "Done", failed: "Failed", cancelled: "Stopped" };

const titleOf = (job) =>
  TITLES[job.request.work] ?? (job.request.task === "cover" ? "Measuring cover" : "Answering records");
const progressOf = ({ step, done, total }) =>
  step ? `${step}: ${done.toLocaleString("en")} of ${total.toLocaleString("en")}` : "";

export const kindOfJob = (job) => Object.keys(KINDS).find((kind) => KINDS[kind].task === job.request.task);

export async function startJob(asked) {
  const job = await post("jobs", asked);
  state.jobs = [job, ...state.jobs.filter(({ id }) => id !== job.id)]; // so that it is watched, whatever comes next
  await refreshQuietly();
}

/** A few words on the oldest open job, if there is one. */
export function jobSummary() {
  const job = state.jobs.findLast(isOpen);
  return job && `${progressOf(job) || titleOf(job)}…`;
}

/** Keeps itself up to date with the jobs that `choose` picks. `ending` gives what to offer after one. */
export function jobList(choose, { signal, ending = () => null }) {
  const list = el("ul", { class: "stack", "aria-label": "Jobs", "aria-live": "polite" });
  let cards = new Map(); // id and state -> card, so that an open list and the focus outlast a refresh
  function draw() {
    const earlier = cards;
    cards = new Map();
    for (const job of choose(state.jobs)) {
      const key = `${job.id} ${job.state}`;
      cards.set(key, earlier.get(key) ?? jobCard(job, ending));
      showProgress(cards.get(key), job);
    }
    arrange(list, [...cards.values()]);
  }
  events.addEventListener("state", draw, { signal });
  draw();
  return list;
}

function jobCard(job, ending) {
  const stop = () =>
    request(`project/jobs/${job.id}/cancel`, { body: {} }).then(refreshQuietly, (error) => showRefusal(error.message));
  const progress = el(
    "div",
    { class: "progress", "aria-live": "off" },
    el("progress", { "aria-label": titleOf(job) }),
    el("span", { class: "quiet" }),
    decision("Stop", stop),
  );
  return el(
    "li",
    { class: "card stack job" },
    el(
      "header",
      { class: "toolbar" },
      el(
        "h3",
        {},
        titleOf(job),
        " ",
        el("span", { class: "quiet" }, [when(job.at), job.who].filter(Boolean).join(" · ")),
      ),
      el("span", { class: `standing ${job.state}` }, STATES[job.state]),
    ),
    isOpen(job)
      ? progress
      : [
          el(
            "div",
            {},
            job.messages.map((message) => el("p", {}, message)),
          ),
          skipped(job.problems),
          ending(job),
        ],
  );
}

function showProgress(card, job) {
  const bar = card.querySelector("progress");
  if (!bar || !job.total) return;
  Object.assign(bar, { max: job.total, value: job.done });
  bar.nextSibling.textContent = progressOf(job);
}

/** Each of the `problems` names a file and the cause. */
const skipped = (problems) =>
  problems.length > 0 &&
  el(
    "details",
    { class: "note warning", open: problems.length <= 5 },
    el("summary", {}, `Skipped: ${count(problems.length, "problem")}`),
    el(
      "ul",
      { class: "skipped", tabindex: 0 },
      problems.map((problem) => el("li", {}, problem)),
    ),
  );
