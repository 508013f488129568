// The Add page: dropping photos, folders and saved runs into the project.

import { loadedModel } from "../models/served.js";
import { Activity } from "../shared/activity.js";
import { byId, el, field, fill } from "../shared/dom.js";
import { dropZone, fileButton } from "../shared/picker.js";
import { addressOf, button, choice, modelField, select } from "./controls.js";
import { jobList, kindOfJob, startJob } from "./jobs.js";
import { KINDS, kindIn, mayChange, recordCount } from "./state.js";
import { Upload } from "./upload.js";

const JOBS_SHOWN = 5;
const ABOUT_OTHER_FILES =
  "A table among the files gives their details. Add a saved run (.jsonl) together with its photos.";
const DATE_ORDERS = { "": "Whatever its other dates show", "day-first": "2 June", "month-first": "February 6" };
const CONTENTS = [
  [
    "observation",
    "time",
    "Fungi, grouped into specimens",
    "A camera card. Photos taken close in time and place are one specimen.",
  ],
  ["observation", "folder", "Fungi, a folder for each specimen", "The photos that share a folder are one specimen."],
  ["observation", "none", "Fungi, a photo for each specimen", "You can join them later."],
  ["plot", "none", "Vegetation plots", "Each photo shows one plot from above."],
];

/** Returns the function that shows it. Uploads go on while other pages are open. */
export function startAddPage() {
  const activity = new Activity(byId("add-status"));
  const uploads = []; // [upload, job], in the order of their drops
  const unsent = new Map(); // an upload's name -> the files that it left out
  const offered = CONTENTS.filter(
    ([kind]) => loadedModel(KINDS[kind].task) || (kind === "plot" && loadedModel("cover")),
  );
  const modelChoice = el("div");
  const dates = select({}, DATE_ORDERS);
  const stopButton = button("Stop sending", stop, { hidden: true });
  const chosen = () => offered[byId("add-choices").querySelector("input:checked")?.value] ?? CONTENTS[0];
  const first = Math.max(
    0,
    offered.findIndex(([kind]) => kind === kindIn({})),
  );

  function add(files) {
    if (!mayChange()) return;
    const [kind, grouping] = chosen();
    const model = modelChoice.querySelector("select").value || null;
    const upload = new Upload(files);
    unsent.set(upload.name, upload.problems);
    uploads.push([
      upload,
      { work: "add", task: KINDS[kind].task, model, grouping, dates: dates.value || null, upload: upload.name },
    ]);
    send();
  }

  /** A later drop starts this again, which resends at most one batch. */
  function send() {
    stopButton.hidden = false;
    activity.run(sendAll, { done: showJob, failed: () => (stopButton.hidden = !uploads.length), retry: send });
  }

  function stop() {
    uploads.length = 0;
    activity.stop();
    stopButton.hidden = true;
    byId("add-picker").querySelector("button").focus();
  }

  function showJob() {
    stopButton.hidden = true;
    byId("add-jobs").querySelector("li")?.scrollIntoView({ block: "nearest" });
  }

  async function sendAll(progress) {
    while (uploads.length) {
      const [upload, job] = uploads[0];
      await upload.send(progress);
      if (upload.sent) await startJob(job);
      progress.signal.throwIfAborted();
      uploads.shift();
      if (!upload.sent) {
        const message = ["There was nothing to add.", ...upload.problems.slice(0, 3)].join(" ");
        throw Object.assign(new Error(message), { isFinal: !uploads.length });
      }
    }
  }

  const offerModels = () => fill(modelChoice, modelField(KINDS[chosen()[0]].task));
  const options = offered.map(([, , title, explanation], value) =>
    choice({ name: "content", value, checked: value === first, onchange: offerModels }, title, explanation),
  );
  const aside = el(
    "details",
    {},
    el("summary", {}, "Tables and saved runs"),
    el(
      "div",
      { class: "stack" },
      el("p", { class: "quiet" }, ABOUT_OTHER_FILES),
      field("In a table, 02/06/2026 means", dates),
    ),
  );
  fill(byId("add-choices"), el("legend", {}, "What do the photos show?"), options, modelChoice, aside);
  offerModels();
  const buttons = [
    fileButton("Choose a folder", { webkitdirectory: true }, add),
    fileButton("Choose files", { multiple: true }, add),
  ];
  dropZone(byId("add-picker"), "Drop a folder, photos or a saved run here", [buttons, stopButton], add);
  addEventListener("beforeunload", (event) => uploads.length && event.preventDefault());

  const added = (jobs) => jobs.filter((job) => job.request.work === "add").slice(0, JOBS_SHOWN);
  const withUnsent = (job) => ({ ...job, problems: [...(unsent.get(job.request.upload) ?? []), ...job.problems] });
  return (_, signal) =>
    fill(
      byId("add-jobs"),
      jobList((jobs) => added(jobs).map(withUnsent), { signal, ending }),
    );
}

function ending(job) {
  const kind = [kindOfJob(job), ...Object.keys(KINDS)].find(recordCount); // a saved run may hold the other kind
  const address = addressOf("records", { kind, status: "unchecked" });
  return (
    job.state !== "failed" &&
    kind &&
    el("div", {}, el("a", { class: "button primary", href: address }, `See the ${KINDS[kind].noun}s`))
  );
}
