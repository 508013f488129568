"""Scientific names as people write them: with authors, underscores, odd case and hybrid signs."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, wraps

from wildkey.base.errors import TooLargeError

MAX_NAME_LENGTH = 500  # characters, with the authors

INFRASPECIFIC_RANKS = {
    "subsp": "subsp.", "ssp": "subsp.", "nothosubsp": "nothosubsp.", "var": "var.", "subvar": "subvar.",
    "f": "f.", "fo": "f.", "forma": "f.",
}  # fmt: skip
AUTHOR_PARTICLES = frozenset("al and da de del della den der di du et ex hort in la le van von".split())
_NOT_EPITHETS = AUTHOR_PARTICLES | frozenset("aff agg cf indet nr sect sp spec species spp subg".split())
_EPITHET = re.compile(r"[^\W\d_]{2,}(-[^\W\d_]+)*|[^\W\d_]-[^\W\d_]+")
_PLAIN_BINOMIAL = re.compile(r"[A-Z][a-z]+ [a-z]{2,}")
_AUTHOR_MARKS = re.compile(r"[(&]|\w\.|\b(1[789]|20)\d\d\b")
# A cultivar, a name that was misapplied, or a label for dead plants.
_ANOTHER_TAXON = re.compile(r"['\"\u2018\u201c][A-Z][^.]+['\"\u2019\u201d]|\bauct\b|\b[Dd]ead\b")
AGGREGATE_MARK = re.compile(r"\b(agg|aggr|coll|complex|group|s\. ?l|s\. ?lat|sensu lato)\.?$", re.IGNORECASE)
_BULLET = re.compile(
    r"^([-+\u2013\u2014] ?|[\u00b7\u2022\u2023\u2043\u25a0-\u25ff\uf0b7] ?|\d{1,5}[.)] (?=\S+ ))(?=\D)"
)
_INVISIBLE = re.compile(r"[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")  # copied from web pages and PDFs
_SUBGENUS = re.compile(r"\([A-Z][a-z]+\)")
_QUOTES = "\"'`\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
_QUOTED_BINOMIAL = re.compile(f"^[{_QUOTES}] ?([^{_QUOTES}]+ [^{_QUOTES}]+)[{_QUOTES}](?= )")


def tidy(name: str) -> str:
    """Single spaces and one kind of hybrid sign, without the bullets, quotes and commas of a list."""
    name = unicodedata.normalize("NFC", _INVISIBLE.sub("", name))
    name = name.replace("_", " ").replace("*", " ").replace("×", " × ")
    name = _BULLET.sub("", " ".join(name.split()).strip(",; "))
    if len(name) > 1 and name[0] in _QUOTES and name[-1] in _QUOTES:
        name = name[1:-1].strip(",; ")
    name = _QUOTED_BINOMIAL.sub(r"\1", name)
    return re.sub(r"(?<![^ ])[xX](?= [^\W\d_]{2})", "×", name)


def refuse_if_too_long(name: str) -> None:
    if len(name) > MAX_NAME_LENGTH:
        raise TooLargeError(f"A name can have {MAX_NAME_LENGTH} characters; {name[:60]!r}... has {len(name)}.")


def fold(text: str) -> str:
    """In lower case, without accents."""
    if text.isascii():
        return text.lower()
    letters = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return letters.casefold().replace("æ", "ae").replace("œ", "oe")


def _cached(parse: Callable[[str], str]) -> Callable[[str], str]:
    """Remembers recent names, and refuses those past the limit before parsing or keeping them."""
    remembered = lru_cache(maxsize=1 << 16)(parse)

    @wraps(parse)
    def checked(name: str) -> str:
        refuse_if_too_long(name)
        return remembered(name)

    return checked


@_cached
def canonical(name: str) -> str:
    """The name without its authors. Anything that isn't clearly a Latin name is kept whole."""
    if _PLAIN_BINOMIAL.fullmatch(name):
        return name
    name = tidy(name).removesuffix(" sensu stricto")
    words = name.split()
    if len(words) > 2 and _SUBGENUS.fullmatch(words[1]) and words[2].islower() and is_epithet(words[2]):
        del words[1]  # as in Cortinarius (Telamonia) armillatus
    if len(words) == 2 and is_epithet(words[1].removesuffix(".")) and words[1].islower() and len(words[1]) > 4:
        words[1] = words[1].removesuffix(".")  # a full stop that ends a line
    head, rest = _binomial(words)
    if not head or "×" in rest or _ANOTHER_TAXON.search(name):
        return name
    as_botanists_write = words[len(head) - 1].islower()
    kept, authors = [], []
    while rest:
        word, *rest = rest
        rank = INFRASPECIFIC_RANKS.get(word.lower().rstrip("."))
        if rank and rest and is_epithet(rest[0]) and (rest[0].islower() or rank != "f."):
            kept += [rank, rest.pop(0).lower()]
        else:
            authors.append(word)
    remainder = " ".join(authors)
    if qualifier := AGGREGATE_MARK.search(remainder):
        kept.append(qualifier[0].lower())
        remainder = remainder[: qualifier.start()].strip()
    if remainder and not _is_authorship(remainder, as_botanists_write):
        return name
    return " ".join(head + kept)


@_cached
def name_key(name: str) -> str:
    """Equal for any two spellings of one name."""
    if _PLAIN_BINOMIAL.fullmatch(name):
        return name.lower()
    head, rest = _binomial(canonical(name).split())
    return fold(" ".join([word for word in head if word != "×"] + rest))


def authors_key(name: str) -> str:
    """The letters of a name's authors, which tell homonyms apart. Empty where it has none."""
    named = set(fold(canonical(name)).split())
    authors = "".join(word for word in fold(tidy(name)).split() if word not in named)
    return "".join(filter(str.isalpha, authors))


def epithet_stem(epithet: str) -> str:
    """Equal for an epithet in each gender, which changes with its genus: badius and badia, niger and nigra."""
    return re.sub(r"(us|um|a|is|e|ii|i)$", "", re.sub(r"er(?=(a|um|us)?$)", "r", epithet.replace("-", "")))


def species_key(name: str) -> str:
    """The key of the species that a name, perhaps of a variety, belongs to."""
    return " ".join(name_key(name).split()[:2])


def is_binomial(name: str) -> bool:
    return bool(_binomial(tidy(name).split())[0])


def genus_of(name: str) -> str | None:
    words = [word for word in canonical(name).split() if word != "×"]
    return words[0].capitalize() if len(words) > 1 and is_epithet(words[0]) else None


def is_epithet(word: str) -> bool:
    return bool(_EPITHET.fullmatch(word)) and word.lower() not in _NOT_EPITHETS


def _binomial(words: list[str]) -> tuple[list[str], list[str]]:
    """Genus and epithet in their proper case, with any hybrid sign, and the words after them."""
    named = [at for at, word in enumerate(words[:4]) if word != "×"][:2]
    if len(named) < 2 or not all(is_epithet(words[at]) for at in named):
        return [], words
    head = [word.lower() for word in words[: named[1] + 1]]
    head[named[0]] = head[named[0]].capitalize()
    return head, words[named[1] + 1 :]


def _is_authorship(text: str, after_lower_case_epithet: bool) -> bool:
    first = text.split()[0]
    if _AUTHOR_MARKS.search(text) and (not first.isalpha() or not first.islower()):
        return True
    is_surname = first[0].isupper() or first.rstrip(".") in AUTHOR_PARTICLES or first[:2] in ("d'", "'t")
    is_label = any(word.isdigit() or len(word) == 1 for word in text.split()) and text != "L"
    return after_lower_case_epithet and is_surname and (not is_label or bool(_AUTHOR_MARKS.search(text)))
