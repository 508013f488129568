// A plot's picture beside its species. The Plot page and a project's plots share it.

import { arrange, el, fill, keepingFocus, toggle } from "../shared/dom.js";
import { regionalReport } from "../shared/regional.js";
import { count, modelLabel, taxonLabel } from "../shared/words.js";
import { plantColour, swatch } from "./colours.js";
import { SpeciesMap } from "./species-map.js";

const ABOUT_BORDERLINE = "A borderline species could come or go with a slightly different frame. Look for it yourself.";

const keyOf = ({ species, class_id }) => `${species}|${class_id}`;

export class PlotPanel {
  #picture;
  #map = new SpeciesMap();
  #rowControls;
  #rowNote;
  #answer = null;
  #species = [];
  #chosen = null;
  #colours = new Map();
  #rows = new Map(); // they outlast a redraw, since a person may be typing in one
  #title = el("h2", { tabindex: -1 });
  #showMap = el("input", { type: "checkbox", checked: true, onchange: () => this.#draw() });
  #caption = el("p", { class: "quiet", "aria-live": "polite" });
  #main = el("ul", { class: "plot-species", "aria-label": "Species" });
  #others = el("ul", { class: "plot-species", "aria-label": "Below the threshold" });
  #othersTitle = el("summary");
  #othersFold = el("details", {}, this.#othersTitle, this.#others);
  #borderline = el("p", { class: "quiet" }, ABOUT_BORDERLINE);
  #about = el("div", { class: "stack" });

  /** `controls` go above the list and `tools` below the picture. `rowControls` and `rowNote` add to one species' row. */
  constructor(picture, { controls, tools, rowControls = () => null, rowNote = () => null }) {
    [this.#picture, this.#rowControls, this.#rowNote] = [picture, rowControls, rowNote];
    picture.addMap(this.#map.element);
    const underPicture = el("div", { class: "toolbar" }, this.#caption, toggle("Show the map", this.#showMap));
    // The list comes first, so that the keyboard reaches it before the picture's many controls.
    this.element = el(
      "div",
      { class: "review" },
      el(
        "div",
        { class: "card stack" },
        this.#title,
        controls,
        this.#main,
        this.#othersFold,
        this.#borderline,
        this.#about,
      ),
      el("div", { class: "review-photo" }, picture.element, underPicture, tools),
    );
  }

  /** `species` are as in a project's `ListedSpecies`. A project's plot may have no `answer`. */
  show(answer, species) {
    [this.#answer, this.#species] = [answer, species];
    this.element.lastChild.hidden = !this.#picture.surface;
    if (answer) this.#map.setAnswer(answer);
    const notice = answer && el("p", { class: "quiet notice" }, `${answer.notice} Model ${modelLabel(answer.model)}.`);
    fill(this.#about, regionalReport(answer?.regional), notice);
    this.#draw();
  }

  #colour(taxon) {
    const key = keyOf(taxon);
    if (!this.#colours.has(key)) this.#colours.set(key, plantColour(this.#colours.size));
    return this.#colours.get(key);
  }

  /** The model's figures for a species, unless a person added it. */
  #scored({ candidate }) {
    return candidate === null ? null : [...this.#answer.species, ...this.#answer.below_threshold][candidate];
  }

  #draw() {
    const isMain = ({ is_listed, choice }) => is_listed || choice;
    const [main, others] = [this.#species.filter(isMain), this.#species.filter((entry) => !isMain(entry))];
    const rows = (entries) => entries.map((entry) => this.#row(entry));
    const closeCalls = others.filter((entry) => entry.is_borderline).length;
    keepingFocus(this.element, this.#title, () => {
      arrange(this.#others, rows(others));
      arrange(this.#main, main.length ? rows(main) : el("li", { class: "quiet" }, "No species is listed."));
    });
    this.#othersFold.hidden = !others.length;
    this.#othersFold.open ||= !main.length && others.length > 0;
    this.#othersTitle.textContent = `Below the threshold (${others.length}${closeCalls ? `, ${closeCalls} borderline` : ""})`;
    this.#borderline.hidden = !this.#species.some((entry) => entry.is_borderline);
    this.#title.textContent = `${count(this.#species.filter((entry) => entry.is_listed).length, "species")} listed`;
    this.#drawMap();
  }

  #drawMap() {
    const chosen = this.#species.find(({ taxon }) => keyOf(taxon) === this.#chosen);
    const boxes = (chosen && this.#scored(chosen)?.boxes) ?? [];
    const painted = this.#showMap.checked && !boxes.length ? this.#species.filter((entry) => entry.is_listed) : [];
    this.#map.paint(Object.fromEntries(painted.map(({ candidate, taxon }) => [candidate, this.#colour(taxon)])));
    this.#map.lightUp(boxes, chosen && this.#colour(chosen.taxon));
    const sightings = boxes.length ? `: seen in ${count(boxes.length, "tile")}.` : ": not seen by the model.";
    const hint = this.#answer && "Choose a species to see where it was seen.";
    fill(this.#caption, chosen ? [el("i", {}, chosen.taxon.species), sightings] : hint);
  }

  #row(entry) {
    const { taxon, is_listed: isListed, is_borderline: isBorderline, choice } = entry;
    const [key, scored, label] = [keyOf(taxon), this.#scored(entry), taxonLabel(taxon)];
    const choose = () => {
      this.#chosen = this.#chosen === key ? null : key;
      this.#draw();
    };
    const borderline = isBorderline && [" ", el("span", { class: "borderline" }, "Borderline")];
    const notes = [scored ? `Score ${scored.score.toFixed(2)}` : "Added", this.#rowNote(entry)];
    label.append(el("small", {}, notes.filter(Boolean).join(" · "), borderline));
    if (!this.#rows.has(key)) this.#rows.set(key, el("li"));
    const row = this.#rows.get(key);
    row.classList.toggle("rejected", choice === "rejected");
    return arrange(
      row,
      el(
        "button",
        { class: "choose", "aria-pressed": String(this.#chosen === key), "data-control": key, onclick: choose },
        swatch(isListed && this.#colour(taxon)),
        label,
      ),
      this.#rowControls(entry, key),
    );
  }
}
