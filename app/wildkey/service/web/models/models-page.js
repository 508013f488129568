// The Models page: a card for each model, with a search of its species.

import { Activity } from "../shared/activity.js";
import { byId, el, factRows, field, fill } from "../shared/dom.js";
import { count, percent, taxonLabel } from "../shared/words.js";
import { demonstration, modelsFor, nounOf, switchedOff, TASKS } from "./served.js";
import { searchableIn, searchIn, speciesOf } from "./species.js";

const PAGE_OF_SPECIES = 100;

export function showModels() {
  const cards = (task) => (modelsFor(task).length ? modelsFor(task) : [null]).map((model) => modelCard(task, model));
  fill(byId("model-cards"), Object.keys(TASKS).map(cards));
}

function modelCard(task, model) {
  return el(
    "article",
    { class: "card stack", "aria-label": `${TASKS[task]} model ${model?.name ?? ""}`.trim() },
    el(
      "header",
      {},
      el("p", { class: "eyebrow" }, TASKS[task]),
      el("h2", {}, model?.name ?? (task === "cover" ? "None" : "Switched off")),
    ),
    model
      ? [demonstration(model), facts(model), speciesSearch(model)]
      : task === "cover"
        ? noCoverModel()
        : switchedOff(task),
  );
}

/** No starter comes with Wildkey, since a cover model is taught for one's own vegetation. */
const noCoverModel = () =>
  el(
    "p",
    { class: "note" },
    "Teach one by labelling points on a project's plots, or serve one with ",
    el("code", {}, "--cover BUNDLE"),
    ".",
  );

function facts({ version, backbones, device, validation: { top1, observations, f1, plots, accuracy }, credits }) {
  const rows = {
    Version: version,
    Backbone: backbones.map(({ id, licence }) => `${id} (${licence})`).join(", "),
    "Runs on": device,
    "Held-out photos":
      top1 != null && `First choice right for ${percent(top1)} of ${count(observations, "observation")}`,
    "Held-out plots": f1 != null && `F1 ${f1.toFixed(2)} on ${count(plots, "plot")}`,
    "Held-out points": accuracy != null && `Label right for ${percent(accuracy)}`,
    Credits: credits.join(" "),
  };
  return el("dl", { class: "facts" }, factRows(Object.entries(rows)));
}

/** The list can run to thousands, so it is fetched only once it is in view. */
function speciesSearch(model) {
  const isCover = model.task === "cover";
  const input = el("input", { type: "search", spellcheck: "false" });
  const found = el("p", { class: "quiet", role: "status" });
  const list = el("ul", { tabindex: 0, "aria-label": isCover ? "Labels" : "Species" });
  const more = el("button", { hidden: true }, "Show more");
  const status = el("div");
  const activity = new Activity(status);
  const caution =
    model.task === "fungi" && el("p", { class: "quiet" }, "Any species may be poisonous, flagged or not.");
  const section = el(
    "div",
    { class: "stack" },
    field(isCover ? "Search its labels" : "Search its species", input),
    status,
    found,
    el("div", { class: "species-list" }, list, more),
    caution,
  );

  function start(taxa) {
    const search = searchIn(taxa);
    input.placeholder = isCover ? "" : searchableIn(taxa);
    const show = (limit) => {
      const matches = search(input.value);
      found.textContent = `${matches.length.toLocaleString("en")} of ${count(taxa.length, nounOf(model.task))}`;
      fill(
        list,
        matches.slice(0, limit).map((taxon) => el("li", {}, isCover ? taxon.species : taxonLabel(taxon))),
      );
      more.hidden = matches.length <= limit;
    };
    input.addEventListener("input", () => show(PAGE_OF_SPECIES));
    more.addEventListener("click", () => show(list.children.length + PAGE_OF_SPECIES));
    show(PAGE_OF_SPECIES);
  }
  const load = () => activity.run(() => speciesOf(model), { done: start, retry: load });
  new IntersectionObserver((entries, observer) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    load();
  }).observe(section);
  return section;
}
