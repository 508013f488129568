// Which models the service runs, and the line on each job's page that names or chooses one.

import { Activity } from "../shared/activity.js";
import { request } from "../shared/api.js";
import { byId, el, fill } from "../shared/dom.js";
import { count } from "../shared/words.js";

export const TASKS = { fungi: "Fungi", plants: "Plants", cover: "Cover" };

let loaded = [];
const chosen = {}; // task -> the model that its page uses

export const modelsFor = (task) => loaded.filter((model) => model.task === task);

export const loadedModel = (task) => chosen[task] ?? modelsFor(task)[0];

/** The query that sends a request to the chosen model. Where there is no choice, the service's default serves. */
export const modelQuery = (task) => (modelsFor(task).length > 1 && chosen[task] ? { model: chosen[task].name } : {});

const lineOf = (task) => document.querySelector(`[data-model-of=${task}]`);

export const onModelChosen = (task, listener) => lineOf(task).addEventListener("change", listener);

/** `onLoaded` gets the service's answer. Returns a function that loads them again. */
export function loadModels({ onLoaded, onFailed }) {
  const activity = new Activity(byId("service-status"));
  const load = () =>
    activity.run(({ signal }) => request("models", { signal }), { done: show, failed: onFailed, retry: load });
  const show = (answer) => {
    loaded = answer.models;
    for (const task of Object.keys(TASKS)) {
      const models = modelsFor(task);
      chosen[task] = models.find(({ name }) => name === chosen[task]?.name) ?? models.find((model) => model.default);
      fill(lineOf(task), loadedModel(task) ? modelLine(task) : task !== "cover" && switchedOff(task));
    }
    for (const part of document.querySelectorAll("[data-needs]"))
      part.hidden = !part.dataset.needs.split(" ").some(loadedModel);
    onLoaded(answer);
  };
  load();
  return load;
}

/** What a task's model tells apart. */
export const nounOf = (task) => (task === "cover" ? "label" : "species");

const knownBy = (model) => count(model.species_count, nounOf(model.task));

export const switchedOff = (task) =>
  el("p", { class: "note" }, `This service runs no model for ${task}: that job is switched off.`);

export const demonstration = (model) =>
  model.demonstration &&
  el(
    "p",
    { class: "note warning" },
    el("strong", {}, "This is a demonstration model. "),
    `It knows only ${knownBy(model)}, and isn't meant for real records.`,
  );

function modelLine(task) {
  const models = modelsFor(task);
  const title = task === "cover" ? "Cover model" : "Model";
  const [knows, caution] = [el("span"), el("div")];
  const describe = (model) => {
    fill(knows, model && [" knows ", el("a", { href: "#models" }, knownBy(model)), "."]);
    fill(caution, model && demonstration(model));
  };
  const choose = ({ target }) => describe((chosen[task] = models.find((model) => model.name === target.value)));
  const chooser = el(
    "select",
    { "aria-label": title, onchange: choose },
    !chosen[task] && el("option", { disabled: true, selected: true }, "Choose one"),
    models.map((model) => el("option", { value: model.name, selected: model === chosen[task] }, model.name)),
  );
  describe(chosen[task]);
  const name = models.length > 1 ? chooser : el("strong", {}, models[0].name);
  return [el("p", { class: "quiet" }, title, " ", name, knows), caution];
}
