// A record's notes and details.

import { el, factRows, field, fill } from "../../shared/dom.js";
import { DETAILS } from "../controls.js";
import { SavedField } from "./saved-field.js";

export function detailsCard(open) {
  function detail(name, label, input = el("input", { autocomplete: "off" })) {
    const isOptional = name in open.record.details;
    const { note } = new SavedField(open, input, {
      name,
      label,
      isOptional,
      read: (record) => (isOptional ? record.details : record)[name],
      edit: (text) => ({ [name]: text }),
    });
    return el("div", { class: name }, field(label, input), note);
  }
  const fields = [
    detail("notes", "Notes", el("textarea", { rows: 3 })),
    Object.entries(DETAILS).map(([name, label]) => detail(name, label)),
    detail("date", "Date", el("input", { type: "date" })),
    open.record.kind === "plot" && detail("plot_id", "Plot"),
  ];
  const facts = el("dl", { class: "facts" });
  const showFacts = () => fill(facts, factRows(factsOf(open.record)));
  open.addEventListener("change", showFacts);
  showFacts();
  return el(
    "section",
    { class: "card stack" },
    el("h2", {}, "Details"),
    el("div", { class: "fields details" }, fields),
    facts,
  );
}

export function enterNotes(card) {
  card.querySelector("textarea").focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
}

/** What can't be edited here, as names and values. */
function factsOf({ photos, place, columns }) {
  const own = { Files: photos.map((photo) => photo.filename).join(", "), Place: place && placeInWords(place) };
  return [...Object.entries(own), ...Object.entries(columns)];
}

const placeInWords = ({ latitude, longitude, uncertainty }) =>
  `${latitude.toFixed(5)}, ${longitude.toFixed(5)}${uncertainty ? `, within ${Math.round(uncertainty)} m` : ""}`;
