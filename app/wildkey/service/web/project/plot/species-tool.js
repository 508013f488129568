// Checking a plot's species. Each edit goes to the service, and the list on show is always the service's.

import { CornerHandles } from "../../plots/corners.js";
import { PlotPanel } from "../../plots/plot-panel.js";
import { ThresholdSlider } from "../../plots/threshold.js";
import { el, fill, keepingFocus } from "../../shared/dom.js";
import { person, when } from "../../shared/words.js";
import { decision } from "../controls.js";
import { NameSearch } from "../name-search.js";
import { plotPicture } from "../photos.js";
import { holdingsOf, mayChange } from "../state.js";
import { AbundanceFields } from "./abundance.js";
import { earlierCover, EarlierVisit } from "./earlier-visit.js";

/** `finish` saves an edit and goes on to the next record. */
export function speciesTool(open, photo, { finish, signal, sideActions }) {
  let isReopened = false; // the person is editing a checked plot
  let relisting = 0; // edits on their way that will bring a list which the person hasn't seen

  const isLocked = () =>
    !mayChange() || (open.record.checked !== null && !isReopened && !open.record.plot.differs_from_checked);
  const choose = ({ species: name, class_id }, choice) => open.edit({ species: [{ name, class_id, choice }] });
  const search = new NameSearch("Add a missed species", "plants", (taxon) => choose(taxon, "accepted"));
  const slider = new ThresholdSlider({ onMove: drawControls, onSet: (threshold) => relist({ threshold }) });
  const handles = new CornerHandles({
    onMove: (corners) => {
      picture.setFrame(corners);
      drawControls();
    },
    onPlace: (corners) => relist({ corners: corners ?? [] }),
  });
  const [note, actions] = [el("div"), el("div", { class: "buttons" })];
  const picture = plotPicture(photo, open.record.plot.corners, signal);
  const abundance = new AbundanceFields(open);
  const earlier = new EarlierVisit(signal, (taxon) => choose(taxon, "accepted"));
  const panel = new PlotPanel(picture, {
    controls: [note, actions, search.element, slider.element, abundance.element],
    tools: [handles.tools, earlier.element],
    rowNote: ({ taxon }) => earlierCover(open.record.plot.earlier, taxon),
    rowControls: (entry, key) => abundance.beside(entry, key, isLocked(), verdicts(entry, key)),
  });

  async function relist(edit) {
    relisting += 1;
    drawControls();
    await open.edit(edit);
    relisting -= 1;
    draw();
  }

  function verdicts({ taxon, choice }, key) {
    const verdict = (label, value) =>
      decision(label, () => choose(taxon, choice === value ? "undecided" : value), {
        class: label.toLowerCase(),
        "aria-label": `${label} ${taxon.species}`,
        "aria-pressed": String(choice === value),
        "data-control": `${label} ${key}`,
      });
    return (
      !isLocked() && el("span", { class: "verdicts" }, verdict("Accept", "accepted"), verdict("Reject", "rejected"))
    );
  }

  function drawControls() {
    const isOwnList = !holdingsOf("plot").model && open.record.plot.species.length > 0; // no model's will come
    const isWaiting = open.record.status === "waiting" && !isOwnList;
    const isUnsettled = relisting > 0 || slider.isMoving || handles.isMoving || isWaiting;
    const check = () => search.confirmEmpty() && finish({ checked: true });
    const reopen = () => {
      isReopened = true;
      draw();
    };
    const main = isLocked()
      ? decision("Edit again", reopen, { shortcut: "E", "data-control": "main" })
      : decision("Mark as checked", check, {
          class: "primary",
          shortcut: "A",
          disabled: isUnsettled,
          "data-control": "main",
        });
    keepingFocus(panel.element, panel.element.querySelector("h2"), () => fill(actions, main, sideActions()));
  }

  function draw() {
    const { answer, species, corners, least_threshold: least, has_frame: hasFrame } = open.record.plot;
    const surface = answer ?? (photo && { ...photo, corners });
    if (surface && !handles.isMoving && !relisting) {
      picture.show(surface);
      handles.show(picture.surface, hasFrame);
    }
    if (!photo && answer?.preview?.startsWith("data:image/")) picture.photo.src = answer.preview;
    panel.show(answer, species);
    keepingFocus(earlier.element, panel.element.querySelector("h2"), () => earlier.show(open.record, isLocked()));
    if (answer && !relisting) slider.show(answer.settings.threshold, { least, disabled: isLocked() });
    slider.element.hidden = !answer;
    search.element.hidden = abundance.element.hidden = isLocked();
    handles.element.hidden = handles.tools.hidden = isLocked() || !photo;
    fill(note, standingNote(open.record, isLocked(), Boolean(photo || answer?.preview)));
    drawControls();
  }

  picture.addControls(handles.element);
  open.addEventListener("change", draw);
  draw();
  return panel.element;
}

function standingNote({ status, checked, checked_by: who, checked_at: at, plot }, isLocked, hasPhoto) {
  const line = (text, kind = "quiet") => el("p", { class: kind }, text);
  const settled = checked?.map((taxon) => taxon.species).join(", ") || "no species";
  return [
    !hasPhoto &&
      line("The project has no copy of its photo. Add the run again together with its photos.", "note warning"),
    status === "waiting" && line("The model hasn't listed it yet.", "note"),
    status === "failed" &&
      line("The model gave no list. Set the plot aside, or list its species yourself.", "note warning"),
    checked && isLocked && !plot.differs_from_checked && line(`Checked by ${person(who)} · ${when(at)}`),
    checked &&
      (!isLocked || plot.differs_from_checked) &&
      line(`Until it is marked again, the checked list holds: ${settled}.`, "note"),
    !checked && !isLocked && line("Once it is marked, every listed species counts as present."),
  ];
}
