// The gallery's grid of records, and which of them are selected.

import { arrange, el, keepingFocus } from "../../shared/dom.js";
import { count, probability } from "../../shared/words.js";
import { standing, whereAndWhen } from "../controls.js";
import { thumbnail } from "../photos.js";

const NAMES_SHOWN = 2;

export class CardGrid {
  element = el("ul", { class: "gallery", "aria-label": "Records" });

  #shown = new Map(); // uid -> { card, item, box }
  #lastTicked = null;
  #options;

  /** `addressOf` gives a card's link. `onSelect` is called when the selection changes. */
  constructor(options) {
    this.#options = options;
  }

  /** As they were when the person selected them. */
  get selected() {
    return [...this.#shown.values()].filter(({ box }) => box.checked).map(({ card }) => card);
  }

  get size() {
    return this.#shown.size;
  }

  /** A record that has changed leaves the selection, so that nothing is accepted unseen. */
  show(cards, { withReasons, fallback }) {
    const [earlier, hadSelected] = [this.#shown, this.selected.length];
    const kept = (card) => (earlier.get(card.uid)?.card.revision === card.revision ? earlier.get(card.uid) : null);
    this.#shown = new Map(cards.map((card) => [card.uid, kept(card) ?? this.#build(card)]));
    const items = [...this.#shown.values()].map(({ item }) => item);
    for (const { card, item } of this.#shown.values()) item.querySelector("a").href = this.#options.addressOf(card);
    this.element.classList.toggle("with-reasons", withReasons);
    keepingFocus(this.element, fallback, () => arrange(this.element, items));
    if (hadSelected || !earlier.size) this.#options.onSelect();
  }

  selectAll(isSelected) {
    for (const { box } of this.#shown.values()) box.checked = isSelected;
    this.#options.onSelect();
  }

  /** With Shift, everything since the last tick follows this one. */
  #tick(box, withShift) {
    const boxes = [...this.#shown.values()].map((each) => each.box);
    const [from, to] = [boxes.indexOf(this.#lastTicked), boxes.indexOf(box)].sort((a, b) => a - b);
    if (withShift && from >= 0) for (const each of boxes.slice(from, to + 1)) each.checked = box.checked;
    this.#lastTicked = box;
    this.#options.onSelect();
  }

  #build(card) {
    const { uid, label, status, photo_ids: ids, photo_count: photos } = card;
    const box = el("input", {
      type: "checkbox",
      "aria-label": `Select ${label}`,
      "data-control": `select ${uid}`,
      onclick: (event) => this.#tick(box, event.shiftKey),
    });
    const picture = el(
      "span",
      { class: "thumb" },
      ids.length
        ? el(
            "span",
            { class: "mosaic" },
            ids.map((id) => thumbnail(id, this.#options.signal)),
          )
        : "No photo",
      standing(status),
      photos > 1 && el("span", { class: "photo-count" }, count(photos, "photo")),
    );
    const about = [label, ...whereAndWhen(card)].join(" · ");
    const reason = status === "unchecked" && el("small", { class: "reason" }, card.reason);
    const link = el(
      "a",
      { "data-control": uid },
      picture,
      el("span", { class: "taxon" }, naming(card), el("small", {}, about), reason),
    );
    return { card, box, item: el("li", {}, link, el("label", { class: "tick", "data-changes": true }, box)) };
  }
}

function naming({ kind, status, names, probability: chance, poison_badge: badge, unfamiliar }) {
  if (kind === "plot") {
    const first = names.slice(0, NAMES_SHOWN).join(", ") + (names.length > NAMES_SHOWN ? ", …" : "");
    const hasList = names.length || ["checked", "unchecked"].includes(status);
    return [el("strong", {}, hasList ? count(names.length, "species") : "No list"), el("small", {}, first)];
  }
  return el(
    "span",
    {},
    names.length ? el("i", {}, names[0]) : el("strong", {}, unfamiliar ? "Unfamiliar" : "Not named"),
    chance !== null && [" ", el("span", { class: "quiet chance" }, probability(chance))],
    badge && [" ", el("span", { class: "poisonous" }, badge)],
  );
}
