// Measuring a plot's cover: the points that a person labels, and the map and figures that the service makes of them.

import { CoverPanel } from "../../plots/cover-panel.js";
import { pin } from "../../plots/geometry.js";
import { Activity } from "../../shared/activity.js";
import { el, fill } from "../../shared/dom.js";
import { plotPicture } from "../photos.js";
import { events, mayChange } from "../state.js";
import { figuresCard } from "./figures.js";
import { labeller } from "./labeller.js";
import { Labels } from "./labels.js";
import { pointsOf } from "./points.js";

export function coverTool(open, photo, { signal }) {
  const { uid, plot } = open.record;
  const [points, labels] = [pointsOf(uid), new Labels()];
  const picture = plotPicture(photo, plot.corners, signal, { size: "zoom", hasKeys: !mayChange() });
  const panel = new CoverPanel(picture);
  const [status, dots] = [el("div"), el("div", { class: "dots", "aria-hidden": "true" })];
  const [hint, enough] = [el("p", { class: "quiet" }), el("p", { class: "note enough" })];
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
    if (mayChange()) element.prepend(labeller({ picture, map: panel.map, points, labels, plot, hint, enough, signal }));
    results.append(figuresCard({ open, panel, points, labels, enough, signal }));
    points.addEventListener("change", drawDots, { signal });
    labels.addEventListener("change", drawDots);
    events.addEventListener("undone", () => points.load(signal).catch(() => {}), { signal }); // a save would catch up too
    open.addEventListener("change", () => picture.show({ ...photo, corners: open.record.plot.corners }));
    drawDots();
  }

  const load = () =>
    activity.run(() => Promise.all([points.load(signal), labels.load(signal)]), { done: start, retry: load });
  signal.addEventListener("abort", () => activity.stop());
  load();
  return element;
}
