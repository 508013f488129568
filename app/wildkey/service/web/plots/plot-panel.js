// A plot's picture beside its species. The Plot page and a project's plots share it.

import { el, fill, keepingFocus, toggle } from "../shared/dom.js";
import { regionalReport } from "../shared/regional.js";
import { count, modelLabel, taxonLabel } from "../shared/words.js";
import { Zoom } from "../shared/zoom.js";
import { PlotPicture } from "./plot-picture.js";

// No greens, which would vanish against vegetation.
const PALETTE = "#ffb000 #e4458f #3fa7ff #ff6333 #a678ff #2fe0dc #fff05a #ffa8d2 #4a5cf0 #c9925e".split(" ");

const keyOf = ({ species, class_id }) => `${species}|${class_id}`;

export class PlotPanel {
  picture = new PlotPicture();

  #zoom;
  #verdicts;
  #answer = null;
  #species = [];
  #chosen = null;
  #colours = new Map();
  #title = el("h2", { tabindex: -1 });
  #showMap = el("input", { type: "checkbox", checked: true, onchange: () => this.#draw() });
  #caption = el("p", { class: "quiet", "aria-live": "polite" });
  #main = el("ul", { class: "plot-species", "aria-label": "Species" });
  #others = el("ul", { class: "plot-species", "aria-label": "Below the threshold" });
  #othersTitle = el("summary");
  #othersFold = el("details", {}, this.#othersTitle, this.#others);
  #about = el("div", { class: "stack" });

  /** `controls` go above the list and `tools` below the picture. `verdicts` gives a species' buttons. */
  constructor({ controls, tools, verdicts = () => null, onEnlarged }) {
    this.#verdicts = verdicts;
    this.#zoom = new Zoom(this.picture.element, onEnlarged);
    const mapToggle = toggle("Show the map", this.#showMap);
    const underPicture = el("div", { class: "toolbar" }, this.#caption, mapToggle);
    // The list comes first, so that the keyboard reaches it before the picture's many controls.
    this.element = el(
      "div",
      { class: "review" },
      el("div", { class: "card stack" }, this.#title, controls, this.#main, this.#othersFold, this.#about),
      el("div", { class: "review-photo" }, this.#zoom.element, underPicture, tools),
    );
  }

  /** `species` are as in a project's `ListedSpecies`. Without an answer, `surface` has the photo's size and corners. */
  show(answer, species, surface = answer) {
    [this.#answer, this.#species] = [answer, species];
    this.element.lastChild.hidden = !surface;
    if (surface) {
      this.picture.setAnswer(surface);
      this.#zoom.setShape(surface);
    }
    const notice = answer && el("p", { class: "quiet notice" }, `${answer.notice} Model ${modelLabel(answer.model)}.`);
    fill(this.#about, regionalReport(answer?.regional), notice);
    this.#draw();
  }

  #colour(taxon) {
    const [key, next] = [keyOf(taxon), this.#colours.size];
    if (!this.#colours.has(key)) {
      this.#colours.set(key, PALETTE[next] ?? `hsl(${170 + ((next * 97) % 250)} 85% ${55 + (next % 3) * 12}%)`);
    }
    return this.#colours.get(key);
  }

  /** The model's figures for a species, unless a person added it. */
  #scored({ candidate }) {
    return candidate === null ? null : [...this.#answer.species, ...this.#answer.below_threshold][candidate];
  }

  #draw() {
    const isMain = ({ is_listed, choice }) => is_listed || choice;
    const rows = (wanted) => this.#species.filter(wanted).map((entry) => this.#row(entry));
    const [main, others] = [rows(isMain), rows((entry) => !isMain(entry))];
    keepingFocus(this.element, this.#title, () => {
      fill(this.#main, main.length ? main : el("li", { class: "quiet" }, "No species is listed."));
      fill(this.#others, others);
    });
    this.#othersFold.hidden = !others.length;
    this.#othersFold.open ||= !main.length && others.length > 0;
    this.#othersTitle.textContent = `Below the threshold (${others.length})`;
    this.#title.textContent = `${count(this.#species.filter((entry) => entry.is_listed).length, "species")} listed`;
    if (!this.element.lastChild.hidden) this.#drawPicture();
  }

  #drawPicture() {
    const chosen = this.#species.find(({ taxon }) => keyOf(taxon) === this.#chosen);
    const boxes = (chosen && this.#scored(chosen)?.boxes) ?? [];
    const painted = this.#showMap.checked && !boxes.length ? this.#species.filter((entry) => entry.is_listed) : [];
    this.picture.paint(Object.fromEntries(painted.map(({ candidate, taxon }) => [candidate, this.#colour(taxon)])));
    this.picture.lightUp(boxes, chosen && this.#colour(chosen.taxon));
    const sightings = boxes.length ? `: seen in ${count(boxes.length, "tile")}.` : ": not seen by the model.";
    const hint = this.#answer && "Choose a species to see where it was seen.";
    fill(this.#caption, chosen ? [el("i", {}, chosen.taxon.species), sightings] : hint);
  }

  #row(entry) {
    const { taxon, is_listed: isListed, choice } = entry;
    const [key, scored, label] = [keyOf(taxon), this.#scored(entry), taxonLabel(taxon)];
    const choose = () => {
      this.#chosen = this.#chosen === key ? null : key;
      this.#draw();
    };
    const figures = scored ? `Score ${scored.score.toFixed(2)}` : "Added";
    label.append(el("small", {}, figures));
    return el(
      "li",
      { class: choice === "rejected" && "rejected" },
      el(
        "button",
        { class: "choose", "aria-pressed": String(this.#chosen === key), "data-control": key, onclick: choose },
        el("span", { class: "swatch", style: isListed ? { background: this.#colour(taxon) } : {} }),
        label,
      ),
      this.#verdicts(entry, key),
    );
  }
}
