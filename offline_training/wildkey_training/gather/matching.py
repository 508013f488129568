"""From a name to the one accepted species that it means, or to the reason why there is none."""

import re
from dataclasses import dataclass

from wildkey.base.errors import InputError
from wildkey.taxonomy.names import canonical, name_key, tidy
from wildkey.taxonomy.taxa import Taxon
from wildkey_training.gather.client import Gbif, GbifJson

_SPECIES_RANKS = frozenset({"SPECIES", "SUBSPECIES", "VARIETY", "SUBVARIETY", "FORM"})
_ACCEPTED_STATUSES = frozenset({"ACCEPTED", "PROVISIONALLY_ACCEPTED"})
_UNSURE_STATUSES = frozenset({"AMBIGUOUS_SYNONYM", "MISAPPLIED"})
_RANK_MARKER = re.compile(r" ((notho)?subsp|(sub)?var|f)\.")
_OTHER_SENSE = re.compile(r"\b(auct|sensu|non)\b(?!-)")


@dataclass(frozen=True)
class Species:
    gbif_id: str
    name: str
    scientific_name: str
    genus: str
    family: str
    kingdom: str = ""

    def renames(self, name: str) -> bool:
        return _spelling(name) != _spelling(self.name)


class UnresolvedError(InputError):
    """A name doesn't surely mean one species."""

    def __init__(self, status: str, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class _Usage(GbifJson):
    key: str = ""
    name: str = ""
    authorship: str = ""
    rank: str = ""
    status: str = ""

    @property
    def bare_name(self) -> str:
        return canonical(self.name.removesuffix(self.authorship))


class _Diagnostics(GbifJson):
    match_type: str
    note: str = ""
    alternatives: tuple["_Match", ...] = ()


class _Match(GbifJson):
    usage: _Usage = _Usage()
    accepted_usage: _Usage | None = None
    classification: tuple[_Usage, ...] = ()
    diagnostics: _Diagnostics

    @property
    def accepted(self) -> _Usage:
        return self.accepted_usage or self.usage

    def name_at(self, rank: str) -> str:
        return next((parent.name for parent in self.classification if parent.rank == rank), "")

    def is_exactly(self, name: str) -> bool:
        """GBIF's own EXACT isn't enough: its parser drops qualifiers, such as cf. and agg."""
        is_spelled_alike = _spelling(name) == _spelling(self.usage.bare_name) and not _OTHER_SENSE.search(name)
        return self.diagnostics.match_type == "EXACT" and (is_spelled_alike or self.is_in_full(name))

    def is_in_full(self, name: str) -> bool:
        return re.sub(r"\W", "", name).casefold() == re.sub(r"\W", "", self.usage.name).casefold()

    def describe(self) -> str:
        accepted = f" = {self.accepted_usage.name}" if self.accepted_usage else ""
        return f"{self.usage.name}{accepted} [{self.name_at('KINGDOM')}]"


def resolve(gbif: Gbif, name: str, kingdom: str | None) -> Species:
    taxon = Taxon.named(name)
    query = {"scientificName": taxon.scientific_name or taxon.species, "verbose": "true"}
    best = gbif.ask("v2/species/match", query | ({"kingdom": kingdom} if kingdom else {}), _Match)
    exact = [match for match in (best, *best.diagnostics.alternatives) if match.is_exactly(tidy(name))]
    if not exact:
        raise _why_inexact(best)
    # GBIF takes the kingdom only as a hint.
    meanings = [match for match in exact if kingdom in (None, match.name_at("KINGDOM"))]
    if not meanings:
        raise UnresolvedError("other kingdom", f"GBIF has only {exact[0].describe()}")
    if not _is_sure(name, best, meanings):
        choices = " or ".join(match.describe() for match in meanings)
        raise UnresolvedError("ambiguous", f"it may mean {choices}; write the accepted name with its authors")
    accepted = best.accepted
    if accepted.rank not in _SPECIES_RANKS:
        raise UnresolvedError("higher rank", f"GBIF ranks {accepted.name} as {accepted.rank.lower()}")
    return Species(accepted.key, accepted.bare_name, accepted.name, *map(best.name_at, ("GENUS", "FAMILY", "KINGDOM")))


def _is_sure(name: str, best: _Match, meanings: list[_Match]) -> bool:
    """GBIF picks one of several homonyms. Its pick stands if the authors single it out, or if it alone is
    an accepted name. A misapplied name records someone's mistake, so it is no rival meaning."""
    meanings = [match for match in meanings if match.usage.status != "MISAPPLIED"]
    by_authors = [match for match in meanings if match.usage.authorship and match.is_in_full(name)]
    accepted = [match for match in meanings if match.usage.status in _ACCEPTED_STATUSES]
    keys = {match.accepted.key for match in by_authors or accepted or meanings}
    return best in meanings and keys == {best.accepted.key} and best.usage.status not in _UNSURE_STATUSES


def _why_inexact(best: _Match) -> UnresolvedError:
    if "Multiple equal matches" in best.diagnostics.note:
        return UnresolvedError("ambiguous", "GBIF has several names that fit it equally well")
    if not best.usage.key or best.usage.rank == "KINGDOM":
        return UnresolvedError("unmatched", "GBIF doesn't know this name")
    if best.diagnostics.match_type == "HIGHERRANK":
        return UnresolvedError("higher rank", f"GBIF knows only the {best.usage.rank.lower()} {best.usage.name}")
    return UnresolvedError("inexact", f"the nearest name in GBIF is {best.usage.name}")


def _spelling(name: str) -> str:
    return _RANK_MARKER.sub("", name_key(name))
