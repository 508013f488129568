// The panel that shows one fungus's answer. Nothing in it may suggest that a fungus is safe to eat.

import { el, outsideLink } from "../shared/dom.js";
import { regionalReport } from "../shared/regional.js";
import { count, modelLabel, probability, taxonLabel } from "../shared/words.js";
import { priorReport } from "./circumstances.js";

export function fungiAnswer(answer, wereFactsGiven) {
  const { verdict, unfamiliar } = answer;
  const standing = unfamiliar ? "Unfamiliar photo" : verdict ? `Named to ${verdict.rank}` : "Not named";
  return el(
    "article",
    { class: `card stack answer${unfamiliar ? " unfamiliar" : ""}` },
    el("header", {}, el("p", { class: "eyebrow" }, standing), el("h2", { tabindex: -1 }, summary(answer))),
    poisonWarning(answer),
    el("p", { class: "note notice" }, answer.notice),
    otherSpecies(answer),
    priorReport(answer.prior, wereFactsGiven),
    regionalReport(answer.regional),
    !unfamiliar && shortlist(answer),
    candidates(answer),
    el("p", { class: "quiet" }, `Model ${modelLabel(answer.model)}.`),
  );
}

/**
 * `action` gives a control for a candidate and its position. The first `opened` show their references at once.
 * `ownImage` gives the image of a reference photo that a project holds, and the answer doesn't.
 */
export function candidates(
  { predictions, unfamiliar },
  { action = () => null, opened = 0, ownImage = () => null } = {},
) {
  const references = predictions.map(({ evidence }) => referencesIn(evidence, ownImage));
  const row = (each, at) => el("li", {}, candidate(each, references[at], at < opened), action(each, at));
  return el(
    "section",
    {},
    el("h3", {}, "Candidates"),
    unfamiliar &&
      el("p", { class: "note warning" }, "These are only the nearest that the model has. Don't trust them."),
    !opened && evidenceHint(references.flat()),
    el("ol", { class: "candidates" }, predictions.map(row)),
  );
}

export function otherSpecies({ other_species: others }, action = () => null) {
  if (!others?.length) return null;
  const row = (taxon) => el("li", { class: "toolbar" }, taxonLabel(taxon), action(taxon));
  return el(
    "section",
    { class: "note warning other-species" },
    el("p", {}, "These names fit the photos better, but the model lacks them. They are hints, with no probability."),
    el("ul", {}, others.map(row)),
  );
}

/** A poisonous match is shouted, so that it stands out from the usual caution about lesser candidates. */
export function poisonWarning({ poison_warning: text, poison_level: level }) {
  if (!text) return null;
  if (level === "possible") return el("p", { class: "note warning poison-warning" }, text);
  return el("p", { class: "note poison-warning poison-match", role: "alert" }, text);
}

/** It promises pictures only where the model has some. */
function evidenceHint(references) {
  if (!references.length) return null;
  const hint = references.some(({ image }) => image)
    ? "Open one to see the reference photos that most resemble yours."
    : "Open one for the sources of the reference photos that most resemble yours. This model holds no copies.";
  return el("p", { class: "quiet" }, hint);
}

/** The evidence that is worth showing, each with its `image` if it has one. */
function referencesIn(evidence, ownImage) {
  const imageOf = (photo) =>
    photo.thumbnail?.startsWith("data:image/") ? el("img", { src: photo.thumbnail }) : ownImage(photo);
  return evidence
    .map((photo) => ({ ...photo, image: imageOf(photo) }))
    .filter((photo) => photo.image || photo.source || photo.author);
}

/** The service's own sentence, with the name in italics. */
export function summary({ summary: text, verdict, predictions }) {
  const name = verdict?.name ?? predictions[0].species;
  const at = text.indexOf(name);
  return at < 0 ? text : [text.slice(0, at), el("i", {}, name), text.slice(at + name.length)];
}

function shortlist({ shortlist: names, poisonous_candidates: poisonous, regional }) {
  if (!names.length) return null;
  const chip = (name) => el("li", {}, taxonLabel({ species: name, known_poisonous: poisonous.includes(name) }));
  const chips = el("ul", { class: "shortlist" }, names.map(chip));
  const given = regional ? "the model knows it and it is on your list" : "the model knows it";
  return el(
    "section",
    {},
    el("h3", {}, "Shortlist"),
    el("p", { class: "quiet" }, `Holds the true species about 9 times in 10, if ${given}.`),
    names.length > 8 ? el("details", {}, el("summary", {}, `${names.length} species`), chips) : chips,
  );
}

function candidate(prediction, references, open) {
  const [label, known] = [taxonLabel(prediction), prediction.reference_photos];
  if (known != null)
    label.append(el("small", {}, known ? `Known from ${count(known, "photo")}` : "Known by name only"));
  const bar = el("span", { class: "bar", style: { "--share": prediction.probability } });
  const cells = [label, bar, el("span", { class: "figure" }, probability(prediction.probability))];
  const photos = references.map((photo) => reference(photo, prediction.species));
  if (!photos.length) return el("div", { class: "candidate" }, cells);
  const row = el("summary", { class: "candidate" }, cells);
  return el(
    "details",
    { open: open && references.some(({ image }) => image) },
    row,
    el("ul", { class: "evidence" }, photos),
  );
}

function reference({ image, similarity, author, license, source }, species) {
  return el(
    "li",
    {},
    image && Object.assign(image, { alt: `Reference photo of ${species}` }),
    el("span", {}, author ? `Photo: ${author}` : "Photographer not recorded"),
    license && el("span", {}, outsideLink(license, licenceName(license)) ?? license),
    el("span", {}, `Similarity ${similarity.toFixed(2)}`),
    outsideLink(source, "Source"),
  );
}

function licenceName(address) {
  const [, terms, version] = address.match(/creativecommons\.org\/licenses\/([a-z-]+)\/([\d.]+)/) ?? [];
  if (terms) return `CC ${terms.toUpperCase()} ${version}`;
  return address.includes("creativecommons.org/publicdomain/zero") ? "CC0" : "Licence";
}
