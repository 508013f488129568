// The optional date, place, habitat and substrate of a find.

import { el, field, fill } from "../shared/dom.js";

const FIELDS = {
  date: ["Date", { type: "date" }],
  latitude: ["Latitude", { placeholder: "Such as 55.68" }],
  longitude: ["Longitude", { placeholder: "Such as -3.19" }],
  habitat: ["Habitat", {}],
  substrate: ["Substrate", {}],
};
const FACTORS = new Intl.ListFormat("en-GB");

/** `onChange` is called when an edit ends. Returns `query()`, the filled fields, and `clear()`. */
export function circumstances(container, onChange) {
  const inputs = Object.entries(FIELDS).map(([name, [, attributes]]) =>
    el("input", { name, autocomplete: "off", ...attributes }),
  );
  const query = () => Object.fromEntries(inputs.map((input) => [input.name, read(input)]).filter(([, text]) => text));
  const hint = "Give the place in decimal degrees. Each counts only if the model was trained with such facts.";
  fill(
    container,
    el(
      "details",
      { onchange: onChange },
      el("summary", {}, "Date, place and habitat ", el("span", { class: "quiet" }, "(optional)")),
      el(
        "div",
        { class: "stack" },
        el("p", { class: "quiet" }, hint),
        inputs.map((input) => field(FIELDS[input.name][0], input)),
      ),
    ),
  );
  return { query, clear: () => inputs.forEach((input) => (input.value = "")) };
}

/** Much of Europe writes 55,68. */
const read = ({ name, value }) => (name.endsWith("tude") ? value.replace(",", ".").replace("−", "-") : value).trim();

/** Says which of the given facts the model could use. */
export function priorReport(prior, wereGiven) {
  if (!wereGiven) return null;
  const text = prior
    ? `The ${FACTORS.format(prior.used)} counted towards this answer.`
    : "The model has no data on the facts that you gave, so only the photos counted.";
  return el("p", { class: "quiet prior" }, text);
}
