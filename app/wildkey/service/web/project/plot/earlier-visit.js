// A plot's last visit before this one: its photo, its list and its cover.

import { el, fill } from "../../shared/dom.js";
import { day } from "../../shared/words.js";
import { addressOf, decision, standing } from "../controls.js";
import { visitPicture } from "../photos.js";

/** A few words for a species' row, if the earlier visit has a cover for it. */
export function earlierCover(visit, { species }) {
  const text = visit?.species.find(({ taxon }) => taxon.species === species)?.abundance?.text;
  return text && `was ${text}`;
}

export class EarlierVisit {
  #signal;
  #onAdd;
  #pictured = null;
  #header = el("header", { class: "toolbar" });
  #photo = el("div");
  #list = el("ul", { "aria-label": "Species at the earlier visit" });

  element = el(
    "section",
    { class: "card earlier", "aria-label": "Earlier visit" },
    this.#header,
    this.#photo,
    this.#list,
  );

  /** `onAdd` gets a species that was there then, and that the person finds again. */
  constructor(signal, onAdd) {
    [this.#signal, this.#onAdd] = [signal, onAdd];
  }

  show({ plot: { earlier, species }, plot_id: plotId }, isLocked) {
    this.element.hidden = !earlier;
    if (!earlier) return;
    const { uid, date, status, photo, corners, cover } = earlier;
    const link = (text, address) => el("a", { href: address, "data-control": text }, text);
    fill(
      this.#header,
      el(
        "h3",
        {},
        "Earlier visit, ",
        link(day(date), addressOf("record", { uid, kind: "plot" })),
        " ",
        standing(status),
      ),
      link("See the change", addressOf("change", { plot_id: plotId })),
    );
    if (this.#pictured !== (this.#pictured = JSON.stringify([photo, corners])))
      fill(this.#photo, visitPicture(earlier, this.#signal));

    const listedNow = new Set(species.filter((entry) => entry.is_listed).map(({ taxon }) => taxon.species));
    const add = (taxon) =>
      decision("Add", () => this.#onAdd(taxon), { "aria-label": `Add ${taxon.species}, as at the earlier visit` });
    const speciesRow = ({ taxon, abundance }) => {
      const isMissing = !listedNow.has(taxon.species);
      const name = el("span", {}, el("i", {}, taxon.species), isMissing && el("small", {}, "Not listed now"));
      return el("li", {}, name, isMissing && !isLocked && add(taxon), el("span", { class: "figure" }, abundance?.text));
    };
    const coverRow = ({ label, percent, low, high }) =>
      el(
        "li",
        {},
        el("span", {}, label, el("small", {}, `From points, ${low.toFixed(1)} to ${high.toFixed(1)}`)),
        el("span", { class: "figure" }, `${percent.toFixed(1)}%`),
      );
    fill(
      this.#list,
      earlier.species.length ? earlier.species.map(speciesRow) : el("li", { class: "quiet" }, "No species was listed."),
      cover.map(coverRow),
    );
  }
}
