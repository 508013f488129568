// A plot's percentages, how good the cover model is so far, and having it measure the other plots.

import { Activity } from "../../shared/activity.js";
import { request } from "../../shared/api.js";
import { el, fill } from "../../shared/dom.js";
import { count, percent } from "../../shared/words.js";
import { decision } from "../controls.js";
import { jobList, startJob } from "../jobs.js";
import { events, state } from "../state.js";

const WHILE_PREPARING = 3000; // milliseconds between looks
const ABOUT_ERROR = "The held-out error is how far off a new photo's cover is likely to be, in percentage points.";

/**
 * It asks again after each save, but never twice at once: each answer is a new fit. `panel` is a `CoverPanel`, and
 * `enough` an element that says when to stop.
 */
export function figuresCard({ open, panel, points, labels, enough, signal }) {
  let [isAsking, isStale, timer] = [false, false, null];
  const [status, advice, basis] = [el("div"), el("p", { role: "status" }), el("p", { class: "quiet" })];
  const [activity, updating] = [new Activity(status), el("span", { class: "quiet" })];
  const others = otherPlots(signal);
  const stored = () => (open.record.plot.cover.length ? { cover: open.record.plot.cover } : null);

  async function ask() {
    isStale = isAsking;
    if (isAsking || signal.aborted) return;
    isAsking = true;
    clearTimeout(timer);
    fill(updating, advice.textContent ? "Updating…" : "The model is reading the photo…");
    await activity.run(() => request(`project/records/${open.record.uid}/cover`, { signal }), {
      done: show,
      retry: ask,
    });
    isAsking = false;
    fill(updating);
    if (isStale) ask();
    else if (!signal.aborted) open.reload(); // for its history
  }

  function show({ answer, reason, progress, is_preparing: isPreparing, plots_behind: behind }) {
    panel.show(answer ?? stored(), {
      labels: labels.all,
      errors: new Map(progress?.labels.map(({ label, error }) => [label, error])),
    });
    const words = reason ?? progress.advice;
    if (advice.textContent !== words) fill(advice, words); // or a screen reader would say it again
    advice.className = progress?.enough ? "note enough" : "note";
    fill(basis, answer ? basisOf(progress, answer) : stored() && "These figures are from an earlier measurement.");
    fill(enough, progress?.enough && "More random points would add little.");
    others.show(behind);
    if (isPreparing) timer = setTimeout(ask, WHILE_PREPARING);
  }

  points.addEventListener("saved", ask, { signal });
  labels.addEventListener("change", ask);
  for (const type of ["records", "undone"]) events.addEventListener(type, ask, { signal });
  panel.show(stored(), { labels: labels.all });
  ask();
  const header = el("header", { class: "toolbar" }, el("h2", {}, "Cover"), updating);
  return el(
    "section",
    { class: "card stack", "aria-label": "Figures" },
    header,
    status,
    panel.table,
    advice,
    basis,
    others.element,
  );
}

const basisOf = ({ random_points: random, photos, accuracy }, { settings }) =>
  `The model learned from ${count(random, "random point")} on ${count(photos, "photo")}, ${settings.own_points} of them here. ` +
  `It labels ${percent(accuracy)} of the points rightly when it isn't taught them. ${ABOUT_ERROR}`;

function otherPlots(signal) {
  const [status, about, since] = [el("div"), el("p", { class: "quiet" }), state.jobs[0]?.id ?? 0];
  const activity = new Activity(status);
  const measure = () => activity.run(() => startJob({ work: "answer", task: "cover" }), { done() {} });
  const latest = (jobs) => jobs.filter((job) => job.id > since && job.request.task === "cover").slice(0, 1);
  const offer = el("div", { class: "toolbar", hidden: true }, about, decision("Measure all plots", measure));
  return {
    element: el("div", { class: "stack", "data-changes": true }, offer, status, jobList(latest, { signal })),
    show(behind) {
      offer.hidden = !behind;
      fill(about, `For exports and change, this model has yet to measure ${count(behind, "plot")}.`);
    },
  };
}
