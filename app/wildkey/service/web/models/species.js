// The species that a model knows, and searching them.

import { request, withQuery } from "../shared/api.js";

/** Equal for texts that differ only in case, accents and spacing. */
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim().split(/\s+/).join(" ");

/** In alphabetical order. */
export async function speciesOf({ task, name }) {
  const taxa = await request(withQuery(`models/${task}/species`, { model: name }));
  const { compare } = new Intl.Collator("en");
  return taxa.sort((a, b) => compare(a.species, b.species));
}

/** What a search of `taxa` can be for, in words: only what some of them have. */
export function searchableIn(taxa) {
  const otherName = ({ species, common_name, search_names = [] }) =>
    search_names.some((name) => !plain(name).startsWith(plain(species)) && name !== common_name);
  const kinds = [
    "Species",
    taxa.some((taxon) => taxon.common_name) && "common name",
    taxa.some(otherName) && "other name",
    taxa.some((taxon) => taxon.family) && "family",
  ];
  return new Intl.ListFormat("en-GB", { type: "disjunction" }).format(kinds.filter(Boolean));
}

/** A search of `taxa` for every word of a query. Names that start with the query come first. */
export function searchIn(taxa) {
  const entries = taxa.map((taxon) => {
    const { species, scientific_name, common_name, family, taxon_id, aliases, search_names } = taxon;
    const names = [species, scientific_name, common_name, family, taxon_id, aliases, search_names];
    return { taxon, text: plain(names.flat().join(" ")) };
  });
  return (query) => {
    const wanted = plain(query);
    const words = wanted.split(" ");
    return entries
      .filter(({ text }) => words.every((word) => text.includes(word)))
      .sort((a, b) => b.text.startsWith(wanted) - a.text.startsWith(wanted))
      .map(({ taxon }) => taxon);
  };
}
