// Marking plants on a plot with a box or a point and a name, for the model to learn from.

import { plantColour } from "../../plots/colours.js";
import { pin } from "../../plots/geometry.js";
import { PlacePicker } from "../../plots/place-picker.js";
import { el, fill, keepingFocus } from "../../shared/dom.js";
import { count, taxonLabel } from "../../shared/words.js";
import { addressOf, decision } from "../controls.js";
import { NameSearch } from "../name-search.js";
import { plotPicture } from "../photos.js";
import { showRefusal } from "../saving.js";
import { mayChange } from "../state.js";

const HOW =
  "Drag a box around one plant, or click its middle. Then name it. A plant inside the frame also joins the plot's list.";
const BY_KEYS =
  "The arrow keys move a point on the photo. With Shift they make it a box and size it. Enter goes to the name.";

export function teachTool(open, photo, { signal }) {
  const picture = plotPicture(photo, open.record.plot.corners, signal);
  const [title, marks] = [el("h2", { tabindex: -1 }), el("div", { "aria-hidden": "true" })];
  const list = el("ol", { class: "plot-species marks", "aria-label": "Marked plants" });
  picture.addControls(marks);
  const search = new NameSearch("Name the plant", "plants", save);
  const again = el("div", { class: "buttons" });
  const picker = new PlacePicker(picture, {
    label: `Mark a plant. ${BY_KEYS}`,
    takesBoxes: true,
    onPick: drawAgain,
    // On a touch screen, the keyboard would hide the box that was just drawn.
    onConfirm: ({ pointerType }) => pointerType === "touch" || search.focus(),
  });
  let lastNamed = null;

  async function save(taxon) {
    const { place } = picker;
    if (!place) {
      showRefusal("Mark the plant on the photo first.");
      picker.element.focus();
      return false;
    }
    const mark = { name: taxon.species, class_id: taxon.class_id, [place.length === 2 ? "point" : "box"]: place };
    if (!(await open.edit({ marks: [mark] }))) return false;
    lastNamed = taxon;
    if (picker.place !== place) return true; // the person has gone on to the next plant
    picker.element.focus({ preventScroll: true });
    picker.clear();
    return true;
  }

  /** A species is best taught from several plants, so its name needn't be typed each time. */
  function drawAgain() {
    fill(again, lastNamed && picker.place && decision(`${lastNamed.species} again`, () => save(lastNamed)));
  }

  function draw() {
    const { marks: all, corners } = open.record.plot;
    const names = [...new Set(all.map(({ taxon }) => taxon.species))];
    const colourOf = ({ taxon }) => ({ "--colour": plantColour(names.indexOf(taxon.species)) });
    const number = (mark, at) => el("span", { class: "number", style: colourOf(mark) }, String(at + 1));
    const shape = (mark, at) =>
      pin(
        el("span", { class: mark.box ? "mark" : "mark point", style: colourOf(mark) }, number(mark, at)),
        mark.box ?? mark.point,
        photo,
      );
    const row = (mark, at) => {
      const label = taxonLabel(mark.taxon);
      label.append(el("small", {}, [mark.box ? "Box" : "Point", mark.by].filter(Boolean).join(" · ")));
      const remove = decision("Remove", () => open.edit({ remove_marks: [mark.id] }), {
        "aria-label": `Remove mark ${at + 1}, ${mark.taxon.species}`,
        "data-control": mark.id,
      });
      return el("li", {}, number(mark, at), label, remove);
    };
    picture.show({ ...photo, corners });
    fill(title, all.length ? `${count(all.length, "plant")} marked` : "Teach a species");
    fill(marks, all.map(shape));
    keepingFocus(list, title, () => fill(list, all.map(row)));
  }

  picker.element.hidden = !mayChange();
  open.addEventListener("change", draw);
  draw();
  const learn = el("a", { href: addressOf("learn", { kind: "plot" }) }, "Learn");
  return el(
    "div",
    { class: "review" },
    el(
      "div",
      { class: "review-photo" },
      picture.element,
      el("p", { class: "quiet keys-only", "data-changes": true }, BY_KEYS),
    ),
    el(
      "div",
      { class: "card stack" },
      title,
      el("p", { "data-changes": true }, HOW),
      search.element,
      again,
      list,
      el(
        "p",
        { class: "quiet" },
        "The model learns the marked plants of all plots under ",
        learn,
        ". Several plants of a species teach it better than one.",
      ),
    ),
  );
}
