"""What a label stands for: a taxon of some rank, or something else, such as bare soil."""

import re
from functools import lru_cache
from typing import Literal

from wildkey.taxonomy.names import AGGREGATE_MARK, canonical, fold, is_binomial, is_epithet

Rank = Literal[
    "kingdom", "phylum", "class", "order", "family", "subfamily", "genus", "subgenus", "section",
    "species aggregate", "species", "subspecies", "variety", "subvariety", "form",
]  # fmt: skip
SPECIES_RANKS = frozenset({"species aggregate", "species", "subspecies", "variety", "subvariety", "form"})

# A label isn't a taxon when it holds one of these words, and no word but these and those of _DESCRIBING.
# In English, German, French, Spanish, Portuguese, Italian, Dutch, the Scandinavian languages, Polish and Czech.
_NOT_ORGANISMS = frozenset(
    """
    asphalt background bare bareground baresoil bark bedrock blank blurry boulder boulders branch branches class clay
    cobble cobbles concrete cwd deadwood debris detritus dirt droppings dung earth empty faeces feces frame gravel
    ground hand humus ice indet label litter log logs misc miscellaneous mud mulch na necromass negative none nothing
    other others peat pebble pebbles quadrat rock rocks rubbish rubble ruler sand scat scree shade shadow silt sky snow
    soil stick sticks stone stones substrate tag tape thatch trash twig twigs unclassified unclear undetermined
    unidentifiable unidentified unknown unlabeled unlabelled unsure unvegetated water wood
    andere boden erde fels felsen hintergrund kies klasse laubstreu offenboden rahmen rohboden schatten schnee
    sonstige sonstiges stein steine streu totholz unbekannt unbestimmt wasser
    autre autres bois cailloux classe eau gravier inconnu inconnue indetermine litiere neige ombre pierre pierres
    roche rocher rochers sable sol terre
    agua arena areia clase desconhecido desconocido grava hojarasca madera mantillo otro otros outro outros pedra
    piedra piedras roca rocas rocha serapilheira solo sombra suelo tierra
    acqua altro ghiaia legno lettiera pietra pietre roccia sabbia sconosciuto suolo terreno
    bodem grond hout onbekend overig steen stenen strooisel zand
    andet annet barmark forna forne grus jord okand ovrigt sten ukendt ukjent vand vann vatten
    gleba inne kamen kamienie nezname nieznany opad piasek pisek puda sciołka skala skała voda woda
    """.split()
)
_DESCRIBING = frozenset(
    """
    a and animal burnt coarse cover dead dry exposed fallen fine fungi fungus grass leaf leaves loose material matter
    mineral mushroom n needle needles no non not object open or organic plant plants plot rocky sandy sp species spp
    standing stony surface taxon vegetation wet woody
    art kein nackter offener pflanze pilz de espece mort morte nu nue plante desnuda desnudo especie exposto muerta
    morto nuda nudo dood kale bar naken hola naga
    """.split()
)
_WITHOUT_LIFE = re.compile(
    r"(no|non|not|not a|dead|standing dead|kein|keine) (fung\w+|mushrooms?|pilz|plants?|pflanze|vegetation|"
    r"(plant |organic )?(material|matter)|leaves|grass)|standing dead|dead|n a|organic (material|matter)"
)
# These aren't taxa either, whatever their other word: "Cow dung", "Moss layer", "Unknown seedling".
_NEVER_A_NAME = re.compile(
    r"(\w+|\w+ layer) (cover|droppings|dung|layer|litter|outcrops?)|(undetermined|unidentified|unknown) \w+"
    r"|(no|not) (id|determined|identified)|tbd|(soil|biological) crust|(conifer|pine|spruce) needles"
    r"|dead (?!nettle|man|men|moll).+|(metal|plastic|pvc) \w+"
)
# Nor is a label that ends in one of these: "Dark soil", "Plastic tag", "Calluna dead".
_ENDS_NO_NAME = frozenset(
    """
    bedrock boulder boulders charcoal clay cobbles cones dead debris frame gravel ground humus litter marker
    mud peat pebbles peg plastic quadrat rock rocks roots ruler sand scree shade shadow silt soil stake stone
    straw string tag tape thatch twigs water
    """.split()
)
_INFORMAL_GROUPS = frozenset(
    "algae bryophyte bryophytes fern ferns forb forbs graminoid graminoids grass grasses herb herbs lichen lichens "
    "liverwort liverworts moss mosses mushroom mushrooms rush rushes sedge sedges shrub shrubs tree trees".split()
)
_LIVING = _INFORMAL_GROUPS | frozenset(
    """
    art dicot dicots espece especie fungi fungus monocot monocots pflanze plant plante plants seedling seedlings
    species taxon vegetation weed weeds
    """.split()
)
# With one of these, or with a colour for an epithet, a label only has the form of a species' name: "Green leaves".
_NO_PART_OF_A_NAME = frozenset(
    """
    coral corals crop crops crust cushions flowers foliage leaves legumes mixed other rosettes squamules
    stems sward turf tussocks
    """.split()
)
_COLOURS = frozenset("black brown dark gray green grey light pale red white yellow".split())
_ALSO_SINGULAR = frozenset({"grass", "moss", "fungus"})
_NOT_LIVING = frozenset(
    "burnt dead debris dood dry fallen kein keine litter material matter mort morte morto muerta no non not".split()
)
KINGDOMS = frozenset({"animalia", "chromista", "fungi", "plantae", "protozoa"})
_OLD_FAMILIES = frozenset("compositae cruciferae gramineae guttiferae labiatae leguminosae palmae umbelliferae".split())
_RANK_ENDINGS: dict[tuple[str, ...], Rank] = {
    ("mycota", "phyta"): "phylum", ("mycetes", "opsida", "phyceae"): "class", ("ales",): "order",
    ("aceae",): "family", ("oideae",): "subfamily",
}  # fmt: skip
_RANK_MARKS: dict[str, Rank] = {
    "f.": "form", "subvar.": "subvariety", "var.": "variety", "subsp.": "subspecies", "nothosubsp.": "subspecies",
}  # fmt: skip
_WITHIN_GENUS: dict[str, Rank] = {"sect": "section", "section": "section", "subg": "subgenus", "subgen": "subgenus"}
_UNNAMED_SPECIES = frozenset({"sp", "spp", "spec", "species", "indet"})
_LATIN_ENDING = re.compile(r"([aeo]|[aeiouynp]s|um|on|[aeiy]x|er|ron|ma|en)$")


@lru_cache(maxsize=1 << 15)  # every answer asks about each of its species
def is_organism(label: str) -> bool:
    """False for labels such as "bare soil", "unknown" and "class_1". "Rock rose" and "Water mint" are organisms."""
    words = re.findall(r"[^\W\d_]+", fold(label))
    if not words:
        return any(map(str.isdigit, label))  # a data set's number for a species
    if _NEVER_A_NAME.fullmatch(" ".join(words)):
        return False
    is_author = len(words) > 2 and label.split()[-1].istitle()  # as in Silene virginica Stone
    if words[-1] in _ENDS_NO_NAME and not is_author and "on" not in words:  # "Moss on rock" is moss
        return False
    if not all(word in _NOT_ORGANISMS or word in _DESCRIBING for word in words):
        return True
    if _WITHOUT_LIFE.fullmatch(" ".join(words)):
        return False
    is_plant_name = words[-1] in ("grass", "plant", "mushroom", "fungus") and not words[0].startswith(("un", "other"))
    return is_plant_name or _NOT_ORGANISMS.isdisjoint(words)


def is_living_catch_all(label: str) -> bool:
    """True for labels such as "other plants", "dwarf shrubs" and "unknown seedling", which name no one taxon."""
    typed = re.findall(r"[^\W\d_]+", label)
    words = {fold(word) for at, word in enumerate(typed) if at < 2 or word.islower()}  # Moss is also an author
    is_ground = bool(typed) and fold(typed[-1]) in words & _ENDS_NO_NAME and "on" not in words
    return not _LIVING.isdisjoint(words) and _NOT_LIVING.isdisjoint(map(fold, typed)) and not is_ground


def is_informal_group(name: str) -> bool:
    """True for "moss" and "dwarf shrubs", but not for "Tufted hair grass", which may be one species' common name."""
    *others, last = fold(name).split() or [""]
    is_plural = last.endswith(("s", "ae")) and last not in _ALSO_SINGULAR
    return last in _LIVING and last not in KINGDOMS and (is_plural or not others)


def names_one_species(label: str) -> bool:
    """False where there is any doubt, as for "Feather moss" and "Sphagnum red"."""
    words = re.findall(r"\w+", fold(canonical(label)))
    is_described = not _NO_PART_OF_A_NAME.isdisjoint(words) or not _COLOURS.isdisjoint(words[1:])
    return rank(label) in SPECIES_RANKS and not is_described and not is_living_catch_all(label)


def rank(name: str) -> Rank | None:
    """The rank that a name's form shows, in Darwin Core's words. `Carex sp.` names a genus."""
    if not is_organism(name):
        return None
    name = canonical(name)
    first, *others = [word for word in name.split() if word != "×"] or [""]
    if not is_epithet(first):
        return None
    if not others or others[0].lower().rstrip(".") in _UNNAMED_SPECIES:
        return _rank_of_one_word(fold(first), is_surely_latin=bool(others))
    if within_genus := _WITHIN_GENUS.get(others[0].lower().rstrip(".")):
        return within_genus
    if AGGREGATE_MARK.search(" ".join(others)):
        return "species aggregate"
    if is_binomial(name):
        marked = next((found for mark, found in _RANK_MARKS.items() if mark in others[:-1]), None)
        is_latin = len(others) == 1 or marked or "×" in name or not others[1].isalpha()
        return marked or ("species" if is_latin else None)
    is_author = others[0][0] == "(" or (others[0][0].isupper() and "." in others[0])
    is_uncertain_species = others[0].lower().rstrip(".") in ("cf", "aff", "nr")
    return _rank_of_one_word(fold(first), is_surely_latin=True) if is_author or is_uncertain_species else None


def _rank_of_one_word(word: str, is_surely_latin: bool) -> Rank | None:
    if word in _INFORMAL_GROUPS:
        return None
    if word in KINGDOMS:
        return "kingdom"
    if word in _OLD_FAMILIES:
        return "family"
    by_ending = next((found for endings, found in _RANK_ENDINGS.items() if word.endswith(endings)), None)
    return by_ending or ("genus" if is_surely_latin or _LATIN_ENDING.search(word) else None)
