// Deciding about many records at once.

import { el, field, fill, keepingFocus, toggle } from "../../shared/dom.js";
import { count } from "../../shared/words.js";
import { button, decision, DETAILS } from "../controls.js";
import { NameSearch } from "../name-search.js";
import { saving } from "../saving.js";
import { KINDS, post } from "../state.js";

const seen = (cards) => cards.map(({ uid, revision }) => ({ uid, revision }));

export class SelectionBar {
  #kind;
  #grid;
  #onSent;
  #isBusy = false;
  #all = el("input", { type: "checkbox", onchange: () => this.#grid.selectAll(this.#all.checked) });
  #words = el("span");
  #actions = el("div", { class: "buttons" });
  #panel = el("div", { class: "selection-panel" });

  element = el(
    "div",
    { class: "selection toolbar", "data-changes": true },
    toggle(this.#words, this.#all),
    this.#actions,
    this.#panel,
  );

  /** `onSent` reloads the cards. Each attempt waits for that, even a refused one: the next needs their revisions. */
  constructor(kind, grid, onSent) {
    [this.#kind, this.#grid, this.#onSent] = [kind, grid, onSent];
  }

  show() {
    const { selected, size } = this.#grid;
    Object.assign(this.#all, {
      checked: size > 0 && selected.length === size,
      indeterminate: selected.length > 0 && selected.length < size,
    });
    this.#words.textContent = selected.length ? `${selected.length} selected` : "Select all on this page";
    this.element.hidden = !size;
    this.element.classList.toggle("active", selected.length > 0);
    keepingFocus(this.element, this.#all, () => {
      fill(this.#actions, selected.length > 0 && this.#buttons(selected));
      this.#panel.hidden = !selected.length; // but not emptied: it may hold typed text
    });
  }

  #buttons(selected) {
    const isFungi = this.#kind === "observation";
    const acceptable = selected.filter((card) => card.can_accept && card.status === "unchecked");
    const aside = selected.some((card) => card.status !== "set_aside");
    return [
      decision(`Accept ${acceptable.length}`, () => this.#edit(acceptable, { checked: true }, "Accepted"), {
        class: "primary",
        disabled: !acceptable.length,
        shortcut: "A",
        "data-control": "accept",
      }),
      isFungi && button("Name…", () => this.#open(this.#nameSearch())),
      button("Details…", () => this.#open(this.#detailsForm())),
      isFungi &&
        decision("Join", () => this.#send("regroup", selected, {}, "Joined"), { disabled: selected.length < 2 }),
      decision(aside ? "Set aside" : "Bring back", () =>
        this.#edit(selected, { set_aside: aside }, aside ? "Set aside" : "Brought back"),
      ),
    ];
  }

  #open(content) {
    fill(this.#panel, content).querySelector("input").focus();
  }

  #nameSearch() {
    const name = ({ species, class_id }) =>
      this.#edit(this.#grid.selected, { name: species, class_id }, `Gave the name ${species} to`);
    return new NameSearch("Name them all", "fungi", name).element;
  }

  #detailsForm() {
    const submit = (event) => {
      event.preventDefault();
      const filled = [...new FormData(event.target)].filter(([, text]) => text.trim());
      if (filled.length) this.#edit(this.#grid.selected, Object.fromEntries(filled), "Set the details of");
    };
    const input = (name) => el("input", { name, placeholder: "Unchanged" });
    const fields = Object.entries(DETAILS).map(([name, label]) => field(label, input(name)));
    return el(
      "form",
      { class: "fields", "aria-label": "Details of the selected", onsubmit: submit },
      fields,
      el("button", {}, "Set for all"),
    );
  }

  #edit(cards, edit, verb) {
    return this.#send("records", cards, edit, verb);
  }

  async #send(address, cards, body, verb) {
    if (this.#isBusy) return null;
    this.#isBusy = true;
    const words = () => `${verb} ${count(cards.length, KINDS[this.#kind].noun)}.`;
    const send = () => post(address, { records: seen(cards), ...body }).finally(this.#onSent);
    const reply = await saving(send, words);
    this.#isBusy = false;
    if (reply) {
      keepingFocus(this.element, this.#all, () => fill(this.#panel));
      this.#grid.selectAll(false);
    }
    return reply;
  }
}
