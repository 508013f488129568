// Opening the served project: its pages, and the bar above them.

import { Activity } from "../shared/activity.js";
import { byId, el, fill } from "../shared/dom.js";
import { startAddPage } from "./add-page.js";
import { showChangePage } from "./change/change-page.js";
import { showExportPage } from "./export-page.js";
import { showGallery } from "./gallery/gallery-page.js";
import { jobSummary } from "./jobs.js";
import { listenForKeys } from "./keys.js";
import { showLearnPage } from "./learn-page.js";
import { showRecordPage } from "./record/record-page.js";
import { events, isEmpty, mayChange, ownName, recordCount, refresh, setOwnName, state, watch } from "./state.js";

export const homeOfProject = () => (isEmpty() && mayChange() ? "add" : "records");

/** `onOpened` gets the functions that draw its pages: none, if the key may not read the project. */
export function openProject(reloadModels, onOpened) {
  const activity = new Activity(byId("service-status"));
  const read = () =>
    refresh().then(
      () => true,
      (error) => (error.status === 403 ? false : Promise.reject(error)),
    );
  const open = () =>
    activity.run(read, { done: (mayRead) => onOpened(mayRead ? start(reloadModels) : {}), retry: open });
  open();
}

function start(reloadModels) {
  byId("project-nav").hidden = byId("with-project").hidden = false;
  document.body.classList.toggle("read-only", !mayChange());
  showBar();
  const offerChange = () =>
    (document.querySelector("nav [href='#change']").hidden = !isEmpty() && !recordCount("plot"));
  events.addEventListener("records", offerChange);
  offerChange();
  listenForKeys();
  watch();
  events.addEventListener("model", () => reloadModels());
  return {
    add: startAddPage(),
    records: showGallery,
    record: showRecordPage,
    learn: showLearnPage,
    change: showChangePage,
    export: showExportPage,
  };
}

function showBar() {
  const { name, key_name: keyName } = state.overview;
  const working = el("p", { class: "quiet" });
  const showWork = () => fill(working, jobSummary());
  const input = el("input", { value: ownName(), maxlength: 100, autocomplete: "name", placeholder: "For the history" });
  input.addEventListener("input", () => setOwnName(input.value));
  const signature = keyName
    ? el("span", { class: "quiet" }, `Decisions are saved as ${keyName}.`)
    : el("label", { class: "own-name quiet" }, "Your name", input);
  fill(
    byId("project-bar"),
    el("span", { class: "quiet" }, "Project ", el("strong", {}, name)),
    working,
    mayChange() ? signature : el("span", { class: "standing" }, "Read-only: this key can't change anything"),
  );
  events.addEventListener("state", showWork);
  showWork();
}
