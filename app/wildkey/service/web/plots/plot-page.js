// The Plot page: one photo's species and map. Nothing is stored, and a new frame or threshold asks the service again.

import { modelQuery, onModelChosen } from "../models/served.js";
import { Activity } from "../shared/activity.js";
import { request, withQuery } from "../shared/api.js";
import { byId, fill } from "../shared/dom.js";
import { cameraButton, dropZone, fileButton, PHOTO_TYPES } from "../shared/picker.js";
import { regionalList } from "../shared/regional.js";
import { CornerHandles } from "./corners.js";
import { PlotPanel } from "./plot-panel.js";
import { ThresholdSlider } from "./threshold.js";

const BAD_FRAME = "Those corners don't outline a frame. Keep all four well apart, with no dent.";

export function startPlotPage() {
  let photo, panel, answer;
  let settings = {}; // the corners and threshold of the answer on show
  const activity = new Activity(byId("plot-status"));
  const addRegionalList = regionalList(byId("plot-regional"), () => photo && survey(settings));
  const slider = new ThresholdSlider({ onMove() {}, onSet: (threshold) => survey({ ...settings, threshold }) });
  const handles = new CornerHandles({
    onMove: (corners) => {
      activity.stop();
      panel.picture.setFrame(corners);
    },
    onPlace: (corners) => survey({ ...settings, corners }),
  });

  function open([file]) {
    [photo, answer, settings] = [file, null, {}];
    panel = new PlotPanel({ controls: slider.element, tools: handles.tools });
    panel.picture.element.append(handles.element);
    fill(byId("plot-review"));
    survey(settings);
  }

  function survey(wanted) {
    const body = new FormData();
    body.append("image", photo);
    addRegionalList(body);
    const address = withQuery("plants/quadrat", { preview: true, ...modelQuery("plants"), ...wanted });
    const ask = (progress) => request(address, { body, working: "Surveying the plot…", ...progress }).catch(reword);
    handles.forgetMove();
    activity.run(ask, {
      done: (fresh) => {
        [answer, settings] = [fresh, wanted];
        show();
      },
      failed: () => answer && show(),
      retry: () => survey(wanted),
    });
  }

  function show() {
    const entry = (taxon, candidate) => ({ taxon, candidate, is_listed: candidate < answer.species.length });
    panel.picture.photo.src = answer.preview;
    panel.show(answer, [...answer.species, ...answer.below_threshold].map(entry));
    slider.show(answer.settings.threshold);
    handles.show(answer, Boolean(settings.corners));
    if (!panel.element.isConnected) fill(byId("plot-review"), panel.element);
  }

  const choose = fileButton("Choose a photo", { accept: PHOTO_TYPES }, open);
  dropZone(byId("plot-picker"), "Drop a photo of the plot here", [choose, cameraButton(open)], open);
  onModelChosen("plants", () => photo && open([photo]));
}

/** The service words a bad frame for programs that send numbers. */
function reword(error) {
  if (error.isFinal && error.message.startsWith("corners")) error.message = BAD_FRAME;
  throw error;
}
