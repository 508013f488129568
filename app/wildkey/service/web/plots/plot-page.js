// The Plot page: one photo's species and cover. Nothing is stored, and a new frame or threshold asks the service again.

import { loadedModel, modelQuery, onModelChosen } from "../models/served.js";
import { Activity } from "../shared/activity.js";
import { request, withQuery } from "../shared/api.js";
import { arrange, byId, el, fill } from "../shared/dom.js";
import { cameraButton, dropZone, fileButton, PHOTO_TYPES } from "../shared/picker.js";
import { regionalList } from "../shared/regional.js";
import { modelLabel } from "../shared/words.js";
import { CornerHandles } from "./corners.js";
import { CoverPanel } from "./cover-panel.js";
import { PlotPanel } from "./plot-panel.js";
import { PlotPicture } from "./plot-picture.js";
import { ThresholdSlider } from "./threshold.js";

const BAD_FRAME = "Those corners don't outline a frame. Keep all four well apart, with no dent.";

export function startPlotPage() {
  let photo;
  let first; // the species, or the cover where only that is served. It has the frame's handles
  let second; // the cover, which follows the species' frame
  let settings = {}; // the corners and threshold of the first answer on show
  const [activity, following] = [new Activity(byId("plot-status")), new Activity(byId("cover-status"))];
  const addRegionalList = regionalList(byId("plot-regional"), () => photo && survey(settings));
  const slider = new ThresholdSlider({ onMove() {}, onSet: (threshold) => survey({ ...settings, threshold }) });
  const handles = new CornerHandles({
    onMove: (corners) => {
      activity.stop();
      first.picture.setFrame(corners);
    },
    onPlace: (corners) => survey({ ...settings, corners }),
  });

  function open([file]) {
    const cover = loadedModel("cover") && coverPart();
    [first, second] = cover && !loadedModel("plants") ? [cover] : [speciesPart(slider, addRegionalList), cover];
    [photo, settings] = [file, {}];
    first.picture.addControls(handles.element);
    first.element.querySelector(".review-photo").append(handles.tools);
    following.stop();
    fill(byId("plot-review"));
    fill(byId("cover-review"));
    survey(settings);
  }

  function ask(part, query, progress) {
    const body = new FormData();
    body.append("image", photo);
    part.addFields?.(body);
    const address = withQuery(part.address, { ...modelQuery(part.task), ...query });
    return request(address, { body, working: part.working, ...progress }).catch(reword);
  }

  function survey(wanted) {
    handles.forgetMove();
    activity.run((progress) => ask(first, { preview: true, ...wanted }, progress), {
      done: (answer) => {
        const hasNewFrame = String(answer.corners) !== String(first.answer?.corners);
        [first.answer, settings] = [answer, wanted];
        showFirst();
        if (second && hasNewFrame) follow();
      },
      failed: () => first.answer && showFirst(),
      retry: () => survey(wanted),
    });
  }

  function showFirst() {
    show(first, first.answer, byId("plot-review"));
    handles.show(first.answer, Boolean(settings.corners));
  }

  /** A cover never stays beside another frame than its own. */
  function follow() {
    fill(byId("cover-review"));
    following.run((progress) => ask(second, { corners: settings.corners }, progress), {
      done: (answer) => show(second, answer, byId("cover-review")),
      retry: follow,
    });
  }

  function show(part, answer, container) {
    part.picture.photo.src = first.answer.preview;
    part.picture.show(answer);
    part.show(answer);
    arrange(container, part.element);
  }

  const choose = fileButton("Choose a photo", { accept: PHOTO_TYPES }, open);
  dropZone(byId("plot-picker"), "Drop a photo of the plot here", [choose, cameraButton(open)], open);
  for (const task of ["plants", "cover"]) onModelChosen(task, () => photo && open([photo]));
}

function speciesPart(slider, addFields) {
  const picture = new PlotPicture();
  const panel = new PlotPanel(picture, { controls: slider.element });
  function show(answer) {
    const entry = (taxon, candidate) => ({
      taxon,
      candidate,
      is_listed: candidate < answer.species.length,
      is_borderline: taxon.borderline,
    });
    panel.show(answer, [...answer.species, ...answer.below_threshold].map(entry));
    slider.show(answer.settings.threshold);
  }
  const question = { task: "plants", address: "plants/quadrat", working: "Surveying the plot…", addFields };
  return { ...question, picture, show, element: panel.element };
}

function coverPart() {
  const picture = new PlotPicture({ hasKeys: false });
  const [panel, notice] = [new CoverPanel(picture), el("p", { class: "quiet notice" })];
  const hint = el("p", { class: "quiet" }, "Choose a label to see it alone on the map.");
  const element = el(
    "div",
    { class: "review" },
    el("div", { class: "card stack" }, el("h2", {}, "Cover"), panel.table, notice),
    el("div", { class: "review-photo" }, picture.element, el("div", { class: "toolbar" }, hint, panel.mapToggle)),
  );
  function show(answer) {
    panel.show(answer);
    fill(notice, `${answer.notice} Model ${modelLabel(answer.model)}.`);
  }
  return { task: "cover", address: "plants/cover", working: "Measuring cover…", picture, show, element };
}

/** The service words a bad frame for programs that send numbers. */
function reword(error) {
  if (error.isFinal && error.message.startsWith("corners")) error.message = BAD_FRAME;
  throw error;
}
