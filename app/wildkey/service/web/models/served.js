// Which models the service runs, and the line on each job's page that names or chooses one.

import { Activity } from "../shared/activity.js";
import { request } from "../shared/api.js";
import { byId, el, fill } from "../shared/dom.js";
import { count } from "../shared/words.js";

export const TASKS = { fungi: "Fungi", plants: "Plants" };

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
      fill(lineOf(task), loadedModel(task) ? modelLine(task) : switchedOff(task));
      document.querySelector(`[data-needs=${task}]`).hidden = !loadedModel(task);
    }
    onLoaded(answer);
  };
  load();
  return load;
}

export const switchedOff = (task) =>
  el("p", { class: "note" }, `This service runs no model for ${task}: that job is switched off.`);

export const demonstration = (model) =>
  model.demonstration &&
  el(
    "p",
    { class: "note warning" },
    el("strong", {}, "This is a demonstration model. "),
    `It knows only ${count(model.species_count, "species")}, and isn't meant for real records.`,
  );

function modelLine(task) {
  const models = modelsFor(task);
  const [knows, caution] = [el("span"), el("div")];
  const describe = (model) => {
    fill(knows, model && [" knows ", el("a", { href: "#models" }, count(model.species_count, "species")), "."]);
    fill(caution, model && demonstration(model));
  };
  const choose = ({ target }) => describe((chosen[task] = models.find((model) => model.name === target.value)));
  const chooser = el(
    "select",
    { "aria-label": "Model", onchange: choose },
    !chosen[task] && el("option", { disabled: true, selected: true }, "Choose one"),
    models.map((model) => el("option", { value: model.name, selected: model === chosen[task] }, model.name)),
  );
  describe(chosen[task]);
  const name = models.length > 1 ? chooser : el("strong", {}, models[0].name);
  return [el("p", { class: "quiet" }, "Model ", name, knows), caution];
}
