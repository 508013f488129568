// The optional regional species list, and the service's report on it.

import { el, field, fill } from "./dom.js";
import { count } from "./words.js";

/** Returns a function that adds the list to a request's form. Emptying a list that was used applies that at once. */
export function regionalList(container, onApply) {
  const size = el("span", { class: "quiet" }, "(optional)");
  const names = el("textarea", { rows: 5, spellcheck: "false" });
  let sent = ""; // the list that the answer on show was given
  names.addEventListener("input", () => {
    const lines = names.value.split("\n").filter((line) => line.trim());
    size.textContent = lines.length ? `(${count(lines.length, "name")})` : "(optional)";
    if (sent && !lines.length) onApply();
  });
  const label = field("Only these species are candidates. One name a line.", names);
  const apply = el("div", {}, el("button", { onclick: onApply }, "Apply the list"));
  fill(
    container,
    el("details", {}, el("summary", {}, "Regional species list ", size), el("div", { class: "stack" }, label, apply)),
  );
  return (form) => {
    sent = names.value.trim();
    if (sent) form.append("species", sent);
  };
}

export function regionalReport(report) {
  if (!report) return null;
  const unknown = report.unknown_names;
  const total = report.unknown_count ?? unknown.length;
  return el(
    "div",
    { class: `note regional${unknown.length ? " warning" : ""}` },
    el("p", {}, `Limited to ${count(report.species_count, "species")} from your regional list.`),
    unknown.length > 0 && [
      el("p", {}, `The model doesn't know ${count(total, "name")} on it${total > unknown.length ? ", such as" : ""}:`),
      el("p", { class: "unknown-names", tabindex: 0 }, unknown.join("; ")),
    ],
  );
}
