// Labelling points, one key each. The map is blank around a random point, so that the model can't sway its label.

import { swatch } from "../../plots/colours.js";
import { pin } from "../../plots/geometry.js";
import { PlacePicker } from "../../plots/place-picker.js";
import { el, fill, keepingFocus } from "../../shared/dom.js";
import { count, labelName } from "../../shared/words.js";
import { button } from "../controls.js";
import { dropSavedNote } from "../saving.js";
import { CloseUp } from "./close-up.js";
import { labelForm } from "./labels.js";

const LEAST_GAP = 0.16; // the radius of the blank, as a share of the photo's short side
const FEWEST_LABELS = 2;
const ABOUT_LABELS =
  "You will say what lies under some random points, and the model will learn the rest of the photo from that. First add a label for each thing that a point can fall on.";
const CHOOSE_A_SPOT = "Click where the map is wrong, or move there with the arrow keys. Then give the right label.";
const ABOUT_GAP = "The map is blank around the point, so that it can't sway you.";
const NONE_LEFT = "No further point can be dealt just now.";

/** `map` is the cover map on `picture`, and `hint` the line under it. `enough` is a note to show by the keys. */
export function labeller({ picture, map, points, labels, plot, hint, enough, signal }) {
  let isMending = false;
  const { width, height } = picture.surface;
  const title = el("h2", { tabindex: -1 });
  const [tally, choices] = [
    el("p", { class: "quiet" }),
    el("div", { class: "label-keys", role: "group", "aria-label": "Labels" }),
  ];
  const choicesSoFar = el("p", { class: "quiet" });
  const target = el("span", { class: "target" });
  picture.addControls(el("div", { "aria-hidden": "true" }, target));
  const picker = new PlacePicker(picture, { label: CHOOSE_A_SPOT, onPick: draw });
  const closeUp = new CloseUp(picture.photo, picture.surface, draw, signal);
  const modes = [button("Random points", () => setMode(false)), button("Mend the map", () => setMode(true))];
  const skip = button("Can't tell", () => give(null), { shortcut: "?" });
  const undo = button("Undo", () => labelled().length && points.remove(labelled().at(-1)), {
    shortcut: "Backspace",
    "aria-label": "Undo the last point",
  });

  const begin = button("Start labelling", start, { class: "primary" });
  const setUp = el(
    "div",
    { class: "stack", hidden: labels.all.length >= FEWEST_LABELS },
    el("h2", {}, "Choose the labels"),
    el("p", {}, ABOUT_LABELS),
    choicesSoFar,
    el("div", {}, begin),
  );
  const work = el(
    "div",
    { class: "stack", hidden: !setUp.hidden },
    el("div", { class: "tabs", role: "group", "aria-label": "Points" }, modes),
    title,
    closeUp.element,
    choices,
    el("div", { class: "buttons small" }, skip, undo),
    enough,
    tally,
    !plot.has_frame &&
      el("p", { class: "quiet" }, "The whole photo counts. If it shows a frame, set its corners under Species."),
  );

  const labelled = () => (isMending ? points.extra : points.random);
  const spot = () => (isMending ? picker.place && { x: picker.place[0], y: picker.place[1] } : points.current);
  const isReady = () => closeUp.hasPhoto && Boolean(spot());

  function start() {
    [setUp.hidden, work.hidden] = [true, false];
    title.focus();
  }

  function setMode(mending) {
    isMending = mending;
    picker.clear();
    if (isMending) picker.element.focus({ preventScroll: true });
  }

  function give(label) {
    if (!isReady()) return;
    dropSavedNote();
    if (!isMending) return points.labelCurrent(label);
    const [x, y] = picker.place;
    points.addExtra([Math.min(x, width - 1), Math.min(y, height - 1)], label);
    picker.clear();
  }

  function drawLabels() {
    const choice = ({ id, name, kind, key }) =>
      button([swatch(labels.colours.get(name)), labelName(name, kind)], () => give(id), {
        shortcut: key?.toUpperCase(),
        "data-control": id,
      });
    keepingFocus(choices, title, () => fill(choices, labels.all.map(choice)));
    fill(choicesSoFar, `So far: ${labels.all.map(({ name }) => name).join(", ") || "none"}.`);
    begin.disabled = labels.all.length < FEWEST_LABELS;
    draw();
  }

  function draw() {
    const [point, done] = [spot(), labelled()];
    const radius = Math.max(LEAST_GAP * Math.min(width, height), closeUp.side / Math.SQRT2);
    const hasTarget = !isMending && point;
    closeUp.show(point, isMending ? CHOOSE_A_SPOT : NONE_LEFT);
    map.setGap(hasTarget ? { ...point, radius } : null);
    if (hasTarget) pin(target, [point.x, point.y], picture.surface);
    target.hidden = !hasTarget;
    picker.element.hidden = !isMending;
    fill(hint, isMending ? "Click where the map is wrong." : hasTarget && ABOUT_GAP);
    skip.hidden = isMending;
    modes.forEach((mode, at) => (mode.ariaPressed = Boolean(at) === isMending));
    // Not `disabled`, which would take the focus away between two points.
    for (const each of [...choices.children, skip]) each.ariaDisabled = !isReady();
    undo.ariaDisabled = !done.length;
    fill(title, isMending ? "What is really here?" : `What is at point ${done.length + 1}?`);
    const last = done.at(-1) && (labels.all.find(({ id }) => id === done.at(-1).label)?.name ?? "can't tell");
    fill(
      tally,
      `${count(done.length, isMending ? "extra click" : "point")}${last ? `, the last as ${last}` : ""}. `,
      done.length > 0 && (points.isSaved ? "Saved." : "Saving…"),
    );
  }

  points.addEventListener("change", draw, { signal });
  labels.addEventListener("change", drawLabels);
  drawLabels();
  const species = plot.species.filter((entry) => entry.is_listed).map(({ taxon }) => taxon.species);
  return el("div", { class: "card stack labeller", "data-changes": true }, setUp, work, labelForm(labels, species));
}
