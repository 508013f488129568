"""A checklist's rows, under the headings of Darwin Core, national lists and home-made tables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from wildkey.tables import squeeze
from wildkey.tables.rows import parse_flag
from wildkey.taxonomy.checklist.storage import SynonymKind
from wildkey.taxonomy.names import fold, tidy

# The headings that mean each column, best first. After Darwin Core's come those of TAXREF, GermanSL, the UK Species
# Inventory and the Danish Svampeatlas, then everyday ones.
HEADINGS = {
    "name": """scientificName lb_nom nom_complet FullName TaxonName abbreviat item_name canonicalName species_name
        latin_name species taxon binomial wissenschaftlicher_name lateinischer_name nom_scientifique nom_latin
        nombre_científico nome_scientifico wetenschappelijke_naam vetenskapligt_namn videnskabeligt_navn latinsk_navn
        vitenskapelig_navn tieteellinen_nimi artname art espèce especie latin name""",
    "accepted_name": """acceptedNameUsage acceptedScientificName nom_valide TaxonConcept valid_name
        recommended_scientific_name accepted_name accepted_species accepted_taxon recommended_name current_name
        preferred_name synonym_of gültiger_name akzeptierter_name accepted""",
    "authors": "scientificNameAuthorship authorship lb_auteur NameAuthor taxon_authority authority author authors "
    "autor auteur auktor",
    "accepted_authors": "recommended_name_authority accepted_name_author accepted_author",
    "qualifier": "taxon_qualifier qualifier",
    "id": """taxonID taxonKey cd_nom TaxonUsageID species_nr taxon_version_key input_taxon_version_key
        nbn_taxon_version_key tvk id species_id scheme_id""",
    "accepted_id": """acceptedNameUsageID acceptedTaxonKey cd_ref TaxonConceptID valid_nr recommended_taxon_version_key
        nbn_taxon_version_key_for_recommended_name recommended_tvk accepted_id accepted_taxon_id accepted_name_id""",
    "parent_id": "parentNameUsageID cd_taxsup IsChildTaxonOfID agg parent_tvk parent_id",
    "status": "taxonomicStatus name_status taxon_status status",
    "rank": "taxonRank rang RankName rank",
    "family": "family famille familie familia famiglia familj",
    "kingdom": "kingdom regne reich rike rige reino",
    "genus": "genericName genus",
    "epithet": "specificEpithet epithet",
    "language": "language",
    "synonyms": "synonyms synonym synonyme synonymes synonymer sinónimos is_synonym old_name old_names former_name "
    "former_names other_names",
    "common_names": """vernacularName local_name nom_vern NativeName vernacularname_dk common_name vernacular
        deutscher_name nom_vernaculaire nom_français nombre_común nederlandse_naam svenskt_namn dansk_navn norsk_navn
        danish_name swedish_name german_name french_name english_name nom_vern_eng""",
}
_MEANINGS = {column: [squeeze(fold(heading)) for heading in text.split()] for column, text in HEADINGS.items()}
_REPEATABLE = ("synonyms", "common_names")  # all such columns count, also when numbered: synonym_1, synonym_2
_BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})
_AGGREGATE = re.compile(r"(agg|s\. ?l(at)?|sensu lato)\.?")
_MISAPPLIED = re.compile(r"\bauct|\bsensu\b(?! (lat|str))|\bss\. |\bnon\b(?!-)|\bnec\b|\bmisid|\bmisappl")
_IN_PART = re.compile(r"\bp\. ?p\.|\bpro ?parte")

Standing = Literal["accepted", "unstated"] | SynonymKind


@dataclass(slots=True)
class ListedName:
    """One row. `name` and `accepted_name` may hold authors; `authors` are those of a column of their own."""

    name: str
    authors: str = ""
    standing: Standing = "unstated"
    id: str = ""
    accepted_id: str = ""
    accepted_name: str = ""
    parent_id: str = ""
    rank: str = ""
    family: str = ""
    kingdom: str = ""
    language: str = ""
    is_poisonous: bool = False
    synonyms: list[str] = field(default_factory=list)
    common_names: list[str] = field(default_factory=list)


class Columns:
    def __init__(self, headings: Sequence[str]) -> None:
        squeezed = [squeeze(fold(heading.rpartition(":")[2])) for heading in headings]  # dwc:family
        self._positions: dict[str, list[int]] = {}
        for column, meanings in _MEANINGS.items():
            plain = [heading.rstrip("0123456789") for heading in squeezed] if column in _REPEATABLE else squeezed
            found = [at for meaning in meanings for at, heading in enumerate(plain) if heading == meaning]
            if found:
                self._positions[column] = found if column in _REPEATABLE else found[:1]

    def read(self, cells: Sequence[str]) -> ListedName:
        filled = {
            column: [cells[at] for at in positions if cells[at].lower() not in _BLANKS]
            for column, positions in self._positions.items()
        }

        def cell(column: str) -> str:
            return next(iter(filled.get(column, ())), "")

        name, authors, synonyms = cell("name") or cell("epithet"), cell("authors"), filled.get("synonyms", [])
        if cell("genus") and name and " " not in tidy(name) and name.islower():
            name = f"{cell('genus')} {name}"
        if _AGGREGATE.fullmatch(cell("qualifier")):
            name = f"{name} {cell('qualifier')}"
        else:
            authors = f"{authors} {cell('qualifier')}".strip()
        status, accepted_name = cell("status"), cell("accepted_name")
        if (is_accepted := parse_flag(accepted_name)) is not None:  # a column that says whether the name is accepted
            status, accepted_name = "accepted" if is_accepted else "synonym", ""
        if synonyms and (is_synonym := parse_flag(synonyms[0])) is not None:
            status, synonyms = "synonym" if is_synonym else status, []
        accepted_name = accepted_name and f"{accepted_name} {cell('accepted_authors')}".strip()
        common_names = (part.strip() for text in filled.get("common_names", ()) for part in re.split("[,;|]", text))
        return ListedName(
            name=name or accepted_name,
            authors=authors,
            standing=_standing(status),
            id=cell("id").removesuffix(".0"),
            accepted_id=cell("accepted_id").removesuffix(".0"),
            accepted_name=accepted_name,
            parent_id=cell("parent_id").removesuffix(".0"),
            rank=squeeze(cell("rank")),
            family=cell("family").partition(" ")[0].capitalize(),
            kingdom=cell("kingdom").partition(" ")[0].capitalize(),
            language=cell("language").lower(),
            synonyms=synonyms,
            common_names=list(filter(None, common_names)),
        )


def synonym_kind(name: str) -> SynonymKind:
    """What the words after a synonym say: "auct." and "sensu" mark a misuse, "p.p." a name used in part."""
    return "misapplied" if _MISAPPLIED.search(name) else "ambiguous" if _IN_PART.search(name) else "synonym"


def _standing(status: str) -> Standing:
    status = squeeze(status)
    if "misappl" in status or "misid" in status:
        return "misapplied"
    if any(word in status for word in ("ambig", "proparte", "partial", "doubtfulsyn")):
        return "ambiguous"
    if status in ("s", "syn") or status.startswith(("unaccepted", "notaccepted", "invalid", "rejected", "illegit")):
        return "synonym"
    if "synonym" in status or "basionym" in status or "orthographic" in status:
        return "synonym"
    return "accepted" if status in ("accepted", "valid", "current", "recommended", "r") else "unstated"
