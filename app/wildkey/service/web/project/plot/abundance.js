// Entering each listed species' cover, as a percentage or a Braun-Blanquet code. The service reads what is typed.

import { el, fill } from "../../shared/dom.js";
import { select } from "../controls.js";
import { SavedField } from "../record/saved-field.js";

const SCALES = { percent: "Percent", "braun-blanquet": "Braun-Blanquet" };
const ABOUT_PERCENT = "Such as 12.5, <1 or 5-10.";

let lastScale = "percent"; // for a plot that has no values to go by

export class AbundanceFields {
  #open;
  #fields = new Map();
  #scale;
  #hint = el("p", { class: "quiet" });

  constructor(open) {
    this.#open = open;
    const { species, earlier } = open.record.plot;
    const given = [...species, ...(earlier?.species ?? [])].find((entry) => entry.abundance)?.abundance;
    const scale = given ? (given.code ? "braun-blanquet" : "percent") : lastScale;
    this.#scale = select({ onchange: () => this.#setScale() }, SCALES, scale);
    /** Chooses the scale. It goes above the list. */
    this.element = el("div", { class: "scale" }, el("label", {}, "Cover as", this.#scale), this.#hint);
    this.#setScale();
  }

  /** A row's cover, with `controls` after it. */
  beside(entry, key, isLocked, controls) {
    const text = entry.abundance?.text;
    const { input, field } = (isLocked ? this.#fields.get(key) : this.#fieldOf(entry.taxon, key)) ?? {};
    if (field?.isUnsaved || (entry.is_listed && !isLocked)) return [input, controls, field.note];
    return [text && el("span", { class: "figure" }, text), controls];
  }

  #fieldOf({ species: name, class_id }, key) {
    if (this.#fields.has(key)) return this.#fields.get(key);
    const label = `Cover of ${name}`;
    const input = el("input", {
      class: "abundance",
      "aria-label": label,
      "data-control": `cover ${key}`,
      autocomplete: "off",
      autocapitalize: "off",
      enterkeyhint: "next",
      maxlength: 40,
      onfocus: () => input.select(),
      onkeydown: stepBetweenFields,
    });
    const isIt = ({ taxon }) => taxon.species === name && taxon.class_id === class_id;
    const field = new SavedField(this.#open, input, {
      name: `cover ${key}`,
      label,
      isOptional: true,
      read: ({ plot }) => plot.species.find(isIt)?.abundance?.text,
      edit: (text) => ({ abundance: [{ name, class_id, text, scale: this.#scale.value }] }),
    });
    this.#setPlaceholder(input);
    this.#fields.set(key, { input, field });
    return { input, field };
  }

  #setScale() {
    lastScale = this.#scale.value;
    const range = ({ code, low, high }) => [el("span", {}, el("strong", {}, code), ` ${low}–${high}%`), " "];
    fill(this.#hint, lastScale === "percent" ? ABOUT_PERCENT : this.#open.record.plot.codes.map(range));
    for (const { input } of this.#fields.values()) this.#setPlaceholder(input);
  }

  #setPlaceholder(input) {
    input.placeholder = this.#scale.value === "percent" ? "%" : "code";
  }
}

/** As in a spreadsheet's column. */
function stepBetweenFields(event) {
  const step = { Enter: 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const all = [...event.target.closest("ul").querySelectorAll(".abundance")];
  all[all.indexOf(event.target) + step]?.focus();
}
