// Measuring a plot's cover: the points that a person labels, and the map and figures that the service makes of them.

import { CoverPanel } from "../../plots/cover-panel.js";
import { pin } from "../../plots/geometry.js";
import { Activity } from "../../shared/activity.js";
import { request } from "../../shared/api.js";
import { el, fill } from "../../shared/dom.js";
import { count } from "../../shared/words.js";
import { decision } from "../controls.js";
import { jobList, startJob } from "../jobs.js";
import { plotPicture } from "../photos.js";
import { mayChange, state } from "../state.js";
import { labeller } from "./labeller.js";
import { Labels } from "./labels.js";
import { pointsOf } from "./points.js";

const ABOUT_ERROR =
  "The held-out error is how far off the model is on points that it wasn't taught, in percentage points.";

export function coverTool(open, photo, { signal }) {
  const { uid, plot } = open.record;
  const [points, labels] = [pointsOf(uid), new Labels()];
  const picture = plotPicture(photo, plot.corners, signal, { size: "zoom", hasKeys: !mayChange() });
  const panel = new CoverPanel(picture);
  const [status, dots] = [el("div"), el("div", { class: "dots", "aria-hidden": "true" })];
  const hint = el(
    "p",
    { class: "quiet" },
    mayChange() && "The map is blank around the point, so that it can't sway you.",
  );
  const results = el(
    "div",
    { class: "stack" },
    picture.element,
    el("div", { class: "toolbar" }, hint, panel.mapToggle),
    status,
  );
  const element = el("div", { class: "cover-tool", "data-owns-keys": mayChange() }, results);
  const activity = new Activity(status);
  picture.addControls(dots);

  function drawDots() {
    const colours = new Map(labels.all.map(({ id, name }) => [id, labels.colours.get(name)]));
    const dot = ({ x, y, label, is_random: isRandom }) =>
      pin(
        el("span", { class: !isRandom && "extra", style: { background: colours.get(label) ?? "none" } }),
        [x, y],
        photo,
      );
    fill(dots, [...points.random, ...points.extra].map(dot));
  }

  function start() {
    const species = plot.species.filter((entry) => entry.is_listed).map(({ taxon }) => taxon.species);
    if (mayChange()) element.prepend(labeller({ picture, map: panel.map, points, labels, species, signal }));
    results.append(figuresCard({ open, panel, points, labels, signal }));
    points.addEventListener("change", drawDots, { signal });
    labels.addEventListener("change", drawDots);
    drawDots();
  }

  const load = () =>
    activity.run(() => Promise.all([points.load(signal), labels.load(signal)]), { done: start, retry: load });
  signal.addEventListener("abort", () => activity.stop());
  load();
  return element;
}

/** It asks again after each save, but never twice at once: each answer is a new fit. */
function figuresCard({ open, panel, points, labels, signal }) {
  let [isAsking, isStale] = [false, false];
  const [status, advice, basis] = [el("div"), el("p", { role: "status" }), el("p", { class: "quiet" })];
  const [activity, updating] = [new Activity(status), el("span", { class: "quiet" })];
  const others = otherPlots(signal);
  others.hidden = true;

  async function ask() {
    isStale = isAsking;
    if (isAsking) return;
    isAsking = true;
    fill(updating, advice.textContent ? "Updating…" : "Reading the photo. You can label meanwhile.");
    await activity.run(() => request(`project/records/${open.record.uid}/cover`, { signal }), {
      done: show,
      retry: ask,
    });
    isAsking = false;
    fill(updating);
    if (signal.aborted) return;
    if (isStale) ask();
    else open.reload(); // for its history
  }

  function show(cover) {
    const errors = new Map(cover.held_out_error.map(({ label, error }) => [label, error]));
    panel.show(cover.answer, { labels: labels.all, errors });
    const words = cover.answer ? cover.advice : cover.reason;
    if (advice.textContent !== words) fill(advice, words);
    advice.className = cover.is_enough ? "note enough" : "note";
    fill(
      basis,
      cover.answer && `From ${count(cover.points, "random point")} on ${count(cover.photos, "plot")}. `,
      errors.size > 0 && ABOUT_ERROR,
    );
    others.hidden = !cover.answer;
  }

  points.addEventListener("saved", ask, { signal });
  labels.addEventListener("change", ask);
  ask();
  const header = el("header", { class: "toolbar" }, el("h2", {}, "Cover"), updating);
  return el(
    "section",
    { class: "card stack cover-figures", "aria-label": "Figures" },
    header,
    status,
    panel.table,
    advice,
    basis,
    others,
  );
}

function otherPlots(signal) {
  const [status, since] = [el("div"), state.jobs[0]?.id ?? 0];
  const activity = new Activity(status);
  const measure = () => activity.run(() => startJob({ work: "answer", task: "cover" }), { done() {} });
  const latest = (jobs) => jobs.filter((job) => job.id > since && job.request.task === "cover").slice(0, 1);
  const about = el("p", { class: "quiet" }, "Do this before you export cover or look for change.");
  return el(
    "div",
    { class: "stack", "data-changes": true },
    el("div", { class: "toolbar" }, about, decision("Measure all plots", measure)),
    status,
    jobList(latest, { signal }),
  );
}
