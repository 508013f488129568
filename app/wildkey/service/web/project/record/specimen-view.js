// Checking a specimen: its photos beside the candidates. Nothing here may suggest that a fungus is safe to eat.

import { candidates, otherSpecies, poisonWarning, summary } from "../../fungi/fungi-answer.js";
import { el, fill, keepingFocus } from "../../shared/dom.js";
import { modelLabel, person, taxonLabel, when } from "../../shared/words.js";
import { decision } from "../controls.js";
import { NameSearch } from "../name-search.js";
import { thumbnail } from "../photos.js";
import { specimenPhotos } from "./specimen-photos.js";

const OPENED = 3; // candidates whose reference photos show at once
const NO_ANSWER = { waiting: "The model hasn't answered yet.", failed: "The model gave no answer." };

/** `finish` saves an edit and goes on to the next record. */
export function specimenView(open, { finish, signal, sideActions }) {
  const nameIt = ({ species, class_id }) => finish({ name: species, class_id });
  const search = new NameSearch("Name it, at any rank", "fungi", nameIt);
  const [eyebrow, title] = [el("p", { class: "eyebrow" }), el("h2", { tabindex: -1 })];
  const [warnings, actions, evidence] = [
    el("div", { class: "stack" }),
    el("div", { class: "buttons" }),
    el("div", { class: "stack" }),
  ];
  const card = el(
    "article",
    { class: "card stack answer" },
    el("header", {}, eyebrow, title),
    warnings,
    actions,
    search.element,
    evidence,
  );
  const choose = (taxon, position) =>
    decision("Choose", () => nameIt(taxon), {
      "aria-label": `Name it ${taxon.species}`,
      shortcut: position < 9 && String(position + 1),
      "data-control": `choose ${position}`,
    });
  const ownImage = ({ photo_id: id }) =>
    open.record.own_references[id] && thumbnail(open.record.own_references[id], signal);
  let drawnAnswer = null;

  function draw() {
    const { fungus: answer, checked, checked_by: who, checked_at: at, status, can_accept: canAccept } = open.record;
    const accept = () => search.confirmEmpty() && finish({ checked: true });
    card.classList.toggle("unfamiliar", Boolean(answer?.unfamiliar));
    fill(eyebrow, checked ? `Checked by ${person(who)} · ${when(at)}` : "The model's answer");
    fill(title, checked ? taxonLabel(checked[0]) : answer ? summary(answer) : (NO_ANSWER[status] ?? NO_ANSWER.failed));
    fill(
      warnings,
      checked &&
        open.record.poisonous &&
        el("p", { class: "note poison-warning poison-match" }, `${checked[0].species} is poisonous. Do not eat it.`),
      checked && answer && el("p", { class: "quiet" }, "The model said: ", summary(answer)),
      answer && !(checked && open.record.poisonous) && poisonWarning(answer),
      el("p", { class: "quiet notice" }, answer?.notice ?? "No name is a basis for eating anything."),
    );
    fill(
      actions,
      !checked &&
        canAccept &&
        decision(`Accept ${answer.predictions[0].species}`, accept, {
          class: "primary",
          shortcut: "A",
          "data-control": "accept",
        }),
      sideActions(),
    );
    if (drawnAnswer === (drawnAnswer = JSON.stringify(answer))) return; // the references stay open or shut
    fill(
      evidence,
      answer && [
        otherSpecies(answer, choose),
        candidates(answer, { action: choose, opened: OPENED, ownImage }),
        el("p", { class: "quiet" }, `Model ${modelLabel(answer.model)}.`),
      ],
    );
  }

  open.addEventListener("change", () => keepingFocus(card, title, draw));
  draw();
  return el("div", { class: "review specimen" }, card, specimenPhotos(open, signal));
}
