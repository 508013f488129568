// A cover answer: its map on a picture, and a table of its labels. The Plot page and a project's plots share it.

import { el, fill, keepingFocus, toggle } from "../shared/dom.js";
import { labelName } from "../shared/words.js";
import { labelColours, swatch } from "./colours.js";
import { CoverMap } from "./cover-map.js";

export class CoverPanel {
  map = new CoverMap();
  table = el("table", { class: "figures cover", "aria-label": "Cover", tabindex: -1, hidden: true });

  #showMap = el("input", { type: "checkbox", checked: true, onchange: () => this.#paint() });
  mapToggle = toggle("Show the cover map", this.#showMap);

  #answer = null;
  #colours;
  #errors;
  #chosen = null; // the one label that is painted

  constructor(picture) {
    picture.addMap(this.map.element);
  }

  /** `answer` may lack a map. `labels` fix the colours by their order. `errors` maps labels to held-out errors. */
  show(answer, { labels = [], errors = new Map() } = {}) {
    const own = (answer?.cover ?? []).map(({ label, kind }) => ({ name: label, kind }));
    const others = own.filter(({ name }) => !labels.some((label) => label.name === name));
    this.#colours = labelColours([...labels, ...others.sort((a, b) => a.name.localeCompare(b.name))]);
    [this.#answer, this.#errors] = [answer, errors];
    this.table.hidden = !answer;
    this.mapToggle.hidden = !answer?.map;
    this.#draw();
  }

  #draw() {
    const headings = ["Label", "Cover", "90% interval", this.#errors.size > 0 && "Held-out error"].filter(Boolean);
    keepingFocus(this.table, this.table, () =>
      fill(
        this.table,
        el(
          "thead",
          {},
          el(
            "tr",
            {},
            headings.map((text) => el("th", { scope: "col" }, text)),
          ),
        ),
        el(
          "tbody",
          {},
          this.#answer?.cover.map((each) => this.#row(each)),
        ),
      ),
    );
    this.#paint();
  }

  #paint() {
    const labels = this.#answer?.cover.map(({ label }) => label) ?? [];
    const painted = labels.includes(this.#chosen) ? [this.#chosen] : labels;
    this.map.element.hidden = !this.#showMap.checked;
    this.map.paint(
      this.#answer?.map && this.#answer,
      labels.map((label) => painted.includes(label) && this.#colours.get(label)),
    );
  }

  #row({ label, kind, percent, low, high }) {
    const choose = () => {
      this.#chosen = this.#chosen === label ? null : label;
      this.#draw();
    };
    const attributes = { class: "choose", "aria-pressed": String(this.#chosen === label), "data-control": label };
    const error = this.#errors.get(label);
    return el(
      "tr",
      {},
      el(
        "th",
        { scope: "row" },
        el("button", { ...attributes, onclick: choose }, swatch(this.#colours.get(label)), labelName(label, kind)),
      ),
      el("td", { class: "figure" }, `${percent.toFixed(1)}%`),
      el("td", {}, `${low.toFixed(1)} to ${high.toFixed(1)}`),
      this.#errors.size > 0 && el("td", {}, error != null && error.toFixed(1)),
    );
  }
}
