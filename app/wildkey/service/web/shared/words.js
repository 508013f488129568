// Numbers and names as the page writes them.

import { el } from "./dom.js";

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 || noun === "species" ? "" : "s"}`;

/** Never 0% or 100% by rounding. */
export function percent(share) {
  if (share > 0.99 && share < 1) return ">99%";
  return share > 0 && share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`;
}

export const probability = (value) => percent(Math.min(Math.max(value, 0.001), 0.999));

/** A species' name above its common name and family. */
export function taxonLabel(taxon) {
  const more = [taxon.common_name, taxon.family].filter(Boolean).join(" · ");
  return el(
    "span",
    { class: "taxon" },
    el(
      "span",
      {},
      el("i", {}, taxon.species),
      " ",
      taxon.known_poisonous && el("span", { class: "poisonous" }, "Poisonous"),
    ),
    more && el("small", {}, more),
  );
}

/** A label of cover. Only a species is in italics. */
export const labelName = (name, kind) => el(kind === "species" ? "i" : "span", {}, name);

/** A moment, in the reader's own time zone. */
export const when = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** A date of the form 2026-06-02. It is the same day in every time zone. */
export const day = (date) => new Date(date).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });

export const person = (name) => name || "Someone";

export const modelLabel = (model) =>
  `${model.name}, version ${model.version}${model.demonstration ? " (a demonstration)" : ""}`;
