"""The shipped list of poisonous fungi, found under any spelling. A name that isn't found is not thereby safe."""

import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

from rapidfuzz import process
from rapidfuzz.distance import OSA

from wildkey.taxonomy.common_fungi import genera_by_family, real_names
from wildkey.taxonomy.labels import rank
from wildkey.taxonomy.names import INFRASPECIFIC_RANKS, canonical, epithet_stem, fold, refuse_if_too_long
from wildkey.taxonomy.spelling import allowed_slips

_QUALIFIERS = frozenset("aff affin c cf cfr conf f gr near nr prob probably x".split()) | INFRASPECIFIC_RANKS.keys()
_NO_SPECIES_GIVEN = frozenset(
    "agg complex fungus gen genus group indet mushroom mushrooms other sect section sp spec species spp stirps subg "
    "subgen subgenus subsect undetermined unidentified unknown new nov sensu sl ss unbestimmt egg eggs young "
    "brown grey white yellow".split()
)
_WORD, _BEFORE_A_CAPITAL = re.compile(r"[^\W\d_]+"), re.compile(r"(?<=[a-z])(?=[A-Z])")
_NAMES_REMEMBERED, _LABELS_AT_HAND = 1 << 15, 16  # each label goes through several rules in a row
# "A. phalloides", "A phalloides" and "Cort. cf. rubellus".
_ABBREVIATED = re.compile(r"\b([a-z]{1,5}\.|[a-z] ) ?(?:(?:cf|aff)\.? ?)?(?=([a-z]{4,}))")


@dataclass
class _PoisonList:
    """In lower case. `epithets` holds each genus's listed epithets, by their stems."""

    epithets: dict[str, dict[str, str]] = field(default_factory=dict)
    whole_genera: set[str] = field(default_factory=set)
    former_genera: set[str] = field(default_factory=set)
    common_names: set[str] = field(default_factory=set)


@lru_cache(maxsize=_NAMES_REMEMBERED)
def is_poisonous(name: str) -> bool:
    """Whether a name, even inside a label, is listed, is nearly so, or is that of a genus or family that holds such."""
    return _is_listed(name) or _is_family_with_poisonous(name) or near_miss(name) is not None


def genus_holds_poisonous(genus: str) -> bool:
    listed, genus = _poison_list(), fold(genus.strip())
    return genus in listed.epithets and genus not in listed.former_genera


def is_listed_species(name: str) -> bool:
    """Whether the species is on the list by its own name, not only through its genus."""
    genus, *later = _words(name) or ("",)
    return bool(later) and epithet_stem(later[0]) in _poison_list().epithets.get(genus, ())


def near_miss(name: str) -> str | None:
    """The listed name that this one seems to be a misspelling of. No name on the list of common fungi is one."""
    if _is_listed(name):
        return None
    listed = _poison_list()
    for position, (word, later) in enumerate(_readings(name)):
        for genus in _genera_like(word):
            for stem, epithet in listed.epithets[genus].items() if later else ():
                slips = min(OSA.distance(later[0], epithet), OSA.distance(epithet_stem(later[0]), stem))
                if slips <= allowed_slips(epithet) and f"{word} {later[0]}" not in real_names():
                    return f"{genus.capitalize()} {epithet}"
            genus_decides = genus in listed.whole_genera or (_names_no_species(later) and genus_holds_poisonous(genus))
            if genus_decides and position == 0 and OSA.distance(word, genus) == 1:
                return genus.capitalize()
    return None


@lru_cache(maxsize=_LABELS_AT_HAND)
def _is_listed(name: str) -> bool:
    listed, words = _poison_list(), _words(name)
    if words and genus_holds_poisonous(words[0]) and _QUALIFIERS.isdisjoint(words[1:2]) and rank(name) == "genus":
        return True  # a genus with its author
    for word, later in _readings(name):
        if word in listed.whole_genera and word in words:
            return True
        if stems := listed.epithets.get(word):
            if _names_no_species(later) and genus_holds_poisonous(word) and word in words:
                return True
            # Any later word counts, so that "Amanita citrina/phalloides" is found, and a species ranked as a variety.
            if any(epithet_stem(epithet) in stems for epithet in (*later, "".join(later[:2]))):
                return True
    runs = {"".join(words[start:end]) for start in range(len(words)) for end in range(start + 1, start + 5)}
    return not runs.isdisjoint(listed.common_names) or not runs.isdisjoint(_joined_names())


def _is_family_with_poisonous(name: str) -> bool:
    """Only the family itself: "Amanita caesarea (Amanitaceae)" names a species."""
    words = [word for word in _words(name) if word not in _QUALIFIERS]
    families = [word for word in words if word.endswith("aceae")]
    if not families or any(word in real_names() for word in words):
        return False
    return any(genus_holds_poisonous(genus) for family in families for genus in genera_by_family().get(family, ()))


@lru_cache(maxsize=_LABELS_AT_HAND)
def _words(label: str) -> tuple[str, ...]:
    """Also parts those of labels such as `02_Amanita-phalloides` or `Death cap (AmanitaPhalloides)`."""
    refuse_if_too_long(label)
    return tuple(_WORD.findall(fold(_BEFORE_A_CAPITAL.sub(" ", label))))


@lru_cache(maxsize=_LABELS_AT_HAND)
def _readings(label: str) -> list[tuple[str, list[str]]]:
    """Each word as a possible genus, and each genus that an abbreviation may stand for, with the words after it."""
    words, genera, readings = [word for word in _words(label) if word not in _QUALIFIERS], _poison_list().epithets, []
    for at, word in enumerate(words):
        # In Hygrophorus russula, the second word is an epithet.
        is_last_word = at > 0 and word in genera and not words[at + 1 :]
        if not (is_last_word and words[at - 1] != word and words[at - 1] in real_names()):
            readings.append((word, words[at + 1 :]))
    for abbreviation, epithet in _ABBREVIATED.findall(fold(canonical(label))):  # not the initials of authors
        meant = (genus for genus in genera if genus.startswith(abbreviation.rstrip(". ")))
        readings += [(genus, [epithet]) for genus in meant if genus_holds_poisonous(genus)]
    return readings


def _names_no_species(later: list[str]) -> bool:
    """One letter is no epithet: "Amanita A", "Amanita n. sp." and "Cortinarius s.l." name only a genus."""
    return not later or len(later[0]) == 1 or later[0] in _NO_SPECIES_GIVEN


@lru_cache(maxsize=4096)
def _genera_like(word: str) -> list[str]:
    """The listed genera that a word may be meant for. A real genus, such as Lepista, is no misspelt Lepiota."""
    genera = list(_poison_list().epithets)
    if word in genera:
        return [word]
    alike = process.extract(word, genera, scorer=OSA.distance, score_cutoff=allowed_slips(word), limit=None)
    return [genus for genus, _, _ in alike if word not in real_names()]


@cache
def _joined_names() -> frozenset[str]:
    """As in a label with no space: amanitaphalloides."""
    listed = _poison_list().epithets.items()
    return frozenset(genus + epithet.replace("-", "") for genus, stems in listed for epithet in stems.values())


@cache
def _poison_list() -> _PoisonList:
    listed = _PoisonList()
    for line in Path(__file__).with_name("poisonous_fungi.txt").read_text("utf-8").splitlines():
        heading, _, rest = fold(line.partition("#")[0]).partition(":")
        if heading == "common names":
            listed.common_names.update("".join(_words(name)) for name in rest.split(","))
        elif rest:
            genus, epithets = heading.strip("()"), rest.split()
            stems = {epithet_stem(epithet): epithet for epithet in epithets if epithet != "*"}
            listed.epithets.setdefault(genus, {}).update(stems)
            if "*" in epithets:
                listed.whole_genera.add(genus)
            if heading.startswith("("):
                listed.former_genera.add(genus)
    return listed
