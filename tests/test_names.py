import pytest
from hypothesis import given
from hypothesis import strategies as st

from wildkey.base.errors import InputError, TooLargeError
from wildkey.tables import read_table
from wildkey.taxonomy.doubts import name_doubts
from wildkey.taxonomy.labels import rank
from wildkey.taxonomy.names import MAX_NAME_LENGTH, canonical, name_key
from wildkey.taxonomy.regional import regional_list
from wildkey.taxonomy.taxa import Taxa, Taxon


def named(*names):
    return Taxa(map(Taxon.named, names))


@pytest.mark.parametrize(
    ("clean", "spellings"),
    [
        (
            "Amanita muscaria",
            ["amanita_muscaria", " AMANITA  MUSCARIA", "Amanita Muscaria (L.) Lam.", "Amanita muscaria Lam"],
        ),
        ("Mentha × piperita", ["Mentha x piperita", "Mentha ×piperita L.", "mentha_X_piperita"]),
        (
            "Abies alba",
            ["Abies alba Hook. f. ex Benth.", "Abies alba de Vries, 1851", "Abies alba L", "Abies alba 't Hart"],
        ),
        ("Poa annua subsp. exilis", ["Poa annua L. ssp. exilis (Tomm.) Asch.", "poa_annua_subsp_exilis"]),
        ("Boletus edulis", ["Boletus edulis\u200b", "\ufeffBoletus edulis", "Bole\u00adtus edulis Bull."]),
        ("Cortinarius armillatus", ["Cortinarius (Telamonia) armillatus", "Cortinarius (Telamonia) armillatus Fr."]),
        ("Carex flava agg.", ["Carex flava L. agg."]),
        ("× Festulolium loliaceum", ["x Festulolium loliaceum (Huds.) P. Fourn.", "×Festulolium loliaceum"]),
        (
            "Poa annua",
            [
                "Poa annua,",
                '"Poa annua",',
                "• Poa annua",
                "- Poa annua L.;",
                "12. Poa annua",
                "*Poa annua* L.",
                "'Poa annua'",
                "“Poa annua” L.",
                "Poa annua.",
                "Poa annua s. str.",
            ],
        ),
    ],
)
def test_spellings_of_one_name(clean, spellings):
    assert {canonical(spelling) for spelling in spellings} == {clean}


def test_names_that_differ_stay_apart():
    names = [
        "Amanita muscaria", "Amanita muscaria var. formosa", "Amanita muscaria auct. non L.", "Cortinarius sp. 1",
        "Cortinarius sp. 2", "Russula cf. emetica", "Russula cf. vesca", "Salix alba", "Salix alba x fragilis",
        "Common Spotted Orchid", "Common Spotted Fern", "Inocybe geophylla Type A", "Inocybe geophylla Type B",
        "Acer palmatum", "Acer palmatum 'Bloodgood'", "Carex flava", "Carex flava agg.", "class_1", "class_2",
    ]  # fmt: skip
    assert len({name_key(name) for name in names}) == len(names)


def test_accents_and_hybrid_signs_dont_split_a_species():
    assert name_key("Isoëtes lacustris") == name_key("Isoetes lacustris")
    assert name_key("Mentha × piperita") == name_key("Mentha piperita")


@given(st.lists(st.sampled_from("Poa annua x × var. f. L. (L.) de 1 sp. agg. _ 'A' ë".split()), max_size=6))
def test_a_canonical_name_keeps_its_key(words):
    name = " ".join(words)
    assert name_key(canonical(name)) == name_key(name)


def test_class_ids_keep_namesakes_apart():
    taxa = Taxa()
    labels = [taxa.include(Taxon(species="Calvatia cyathiformis", class_id=number)) for number in ("244", "245", "244")]
    assert labels == [0, 1, 0]
    with pytest.raises(InputError, match="could be class 244 and 245"):
        taxa.include(Taxon.named("Calvatia cyathiformis"))
    with pytest.raises(InputError, match="244 stands for both"):
        taxa.include(Taxon(species="Poa annua", class_id="244"))


def test_a_regional_list():
    taxa = Taxa(map(Taxon.named, ["Poa annua L.", "Poa alpina var. minor", "Carex flava"]))
    listed = regional_list(taxa, ["POA ANNUA", "Poa alpina L.", "Zea mays", ""])
    assert (listed.labels, listed.unknown_names) == ([0, 1], ["Zea mays"])
    with pytest.raises(InputError, match="matches none"):
        regional_list(taxa, ["Zea mays"])


@pytest.mark.parametrize("joint", [" ", ", ", ",", "; ", "\t", " • ", " - ", '", "', " and ", "\r"])
@pytest.mark.parametrize("case", [str, str.upper])
@pytest.mark.parametrize(
    "names",
    [
        ["Quercus ilex", "Ilex aquifolium", "Mentha x piperita", "x Festulolium loliaceum", "Poa annua var. minor"],
        ["Quercus ilex L.", "Ilex aquifolium Hook. f.", "Mentha piperita L., 1753",
         "× Festulolium loliaceum (Huds.) P. Fourn.", "Poa annua de Vries, Smith & Jones"],
    ],
)  # fmt: skip
def test_every_name_on_one_line_is_found(names, case, joint):
    taxa = named("Quercus ilex", "Ilex aquifolium", "Mentha × piperita", "× Festulolium loliaceum", "Poa annua", "Moss")
    listed = regional_list(taxa, [case(joint.join(names))])
    assert (listed.labels, listed.unknown_names) == ([0, 1, 2, 3, 4], [])


def test_a_line_of_names_keeps_its_unknown_ones_and_other_labels():
    taxa = Taxa(
        [*named("Poa annua", "Moss", "Salix alba × Salix fragilis"), Taxon(species="Zea mays", class_id="1753")]
    )
    listed = regional_list(taxa, ["Carex flava L., 1753 Poa annua Moss", "Salix alba x Salix fragilis"])
    assert (listed.labels, listed.unknown_names) == ([0, 1, 2], ["Carex flava L., 1753"])
    assert regional_list(taxa, ["carex flava, moss, poa annua zea mays"]).labels == [0, 1, 3]
    hybrid = named("Mirabilis jalapa", "Tragopogon × mirabilis")
    assert regional_list(hybrid, ["Tragopogon x mirabilis Rouy, Mirabilis jalapa"]).labels == [0, 1]
    assert regional_list(taxa, ["7, 1753"]).labels == [3]


def test_a_long_line_is_read_and_a_long_name_is_refused():
    taxa = named("Poa annua", "Zea mays")
    assert regional_list(taxa, ["Poa annua L. " * 5000 + "Zea mays"]).labels == [0, 1]
    with pytest.raises(TooLargeError, match="one name a line"):
        regional_list(taxa, ["Poa annua " * 400_000])
    for use in (Taxon.named, taxa.label_of, lambda name: regional_list(taxa, [name])):
        with pytest.raises(TooLargeError, match=str(MAX_NAME_LENGTH)):
            use("Poa annua " + "L. " * 5000)


def test_publishers_own_ids_dont_split_a_species_of_a_gbif_download(tmp_path):
    table = tmp_path / "occurrence.txt"
    table.write_text("gbifID\ttaxonID\tspecies\tspeciesKey\n1\t501\tPoa annua\t10\n2\turn:77\tPoa annua\t10\n")
    taxa = Taxa()
    assert [taxa.include(Taxon.from_row(row)) for row in read_table(table, "species")] == [0, 0]
    assert taxa[0].gbif_id == "10"


@pytest.mark.parametrize(
    "label",
    ["Bare soil", "litter", "Leaf_litter", "ROCK", "unknown", "class_1", "Dead wood", "Offener Boden", "Sol nu",
     "Suelo desnudo", "not a fungus", "Unknown grass", "rock/gravel", "Other", "no vegetation", "Cow dung",
     "Moss layer", "Total cover", "Herb layer cover (%)", "Rock outcrop", "Unknown seedling", "not identified"],
)  # fmt: skip
def test_labels_that_arent_taxa(label):
    for taxon in (Taxon.named(label), Taxon.model_validate({"species": label, "genus": "Bare"})):
        assert (taxon.is_taxon, taxon.genus, taxon.rank) == (False, None, None)


def test_common_names_are_taxa():
    names = ["Rock rose", "Water mint", "Wood sorrel", "Sand grass", "Moss", "Stone plant", "Lepista nuda", "松茸"]
    assert all(taxon.is_taxon for taxon in named(*names, "Panaeolus papilionaceus on dung"))


def test_the_rank_of_a_name():
    ranks = {
        "Poa annua L.": "species", "Mentha x piperita": "species", "Poa annua ssp. exilis": "subspecies",
        "Poa annua var. minor": "variety", "Carex flava agg.": "species aggregate", "Carex sp.": "genus",
        "Amanita": "genus", "Carex L.": "genus", "Taraxacum sect. Ruderalia": "section", "Poaceae": "family",
        "Poaceae sp.": "family", "Agaricales": "order", "Fungi": "kingdom", "Moss": None, "1355868": None,
        "Common Spotted Orchid": None,
    }  # fmt: skip
    assert {name: rank(name) for name in ranks} == ranks


def test_ids_are_unique_and_never_change():
    taxa = Taxa([Taxon.named("Poa annua L."), Taxon.named("Poa annua Cham."), Taxon(species="Poa annua", class_id="7")])
    assert [taxon.wildkey_id for taxon in taxa] == ["wk-a49996a98218", "wk-8c8a92781ac8", "wk-9895f469bb00"]
    assert Taxon.model_validate_json('{"species": "Poa annua"}').stable_id == taxa[0].wildkey_id


def test_a_renamed_species_keeps_its_id_flag_and_old_name():
    deathcap = Taxon.named("Amanita phalloides Fr.").model_copy(
        update={"family": "Amanitaceae", "gbif_id": "5", "taxon_id": "9"}
    )
    old = Taxa([deathcap, Taxon(species="Russula vesca", genus="Russula", family="Russulaceae")])
    taxa = old.renamed(0, "russula_virescens")
    assert taxa[0] == Taxon(
        species="Russula virescens", genus="Russula", family="Russulaceae", known_poisonous=True,
        taxon_id="9", wildkey_id=old[0].wildkey_id, aliases=("Amanita phalloides",),
    )  # fmt: skip
    assert old[0].species == "Amanita phalloides"
    assert taxa.find(deathcap) == regional_list(taxa, ["Amanita phalloides"]).labels == [taxa.include(deathcap)] == [0]
    assert taxa[0].scientific_name is None
    assert taxa.renamed(0, "Amanita phalloides")[0].aliases == ("Russula virescens",)
    assert old.renamed(0, "Novus primus")[0].family is None
    with pytest.raises(InputError, match="bundle merge"):
        taxa.renamed(1, "Amanita phalloides")


def test_after_a_merge_every_old_name_and_id_resolves():
    names = ["Amanita verna", "Poa annua", "Novus primus", "Novus primus"]
    old = Taxa(Taxon(species=name, class_id=str(at)) for at, name in enumerate(names))
    taxa, first = old.merged(0, 2)
    taxa, second = taxa.merged(2, 1)
    assert (first, second, taxa[1].known_poisonous) == ([1, 0, 1, 2], [0, 1, 1], True)
    for taxon, label in zip(old, [1, 0, 1, 1], strict=True):
        assert taxa.find(taxon) == [label] == [taxa.label_of(taxon.wildkey_id)] == [taxa.label_of(taxon.class_id)]
    assert old.without([1])[1] == [0, -1, 1, 2]


def test_an_unknown_name_gets_the_nearest_ones():
    with pytest.raises(InputError, match="nearest names are: Poa annua"):
        named("Zea mays", "Poa annua").label_of("Poa anua")


def test_likely_synonyms_and_misspellings_are_pointed_out():
    pairs = [
        ("Lepista nuda", "Clitocybe nuda"), ("Boletus badius", "Imleria badia"), ("Boletus edulis", "Boletus edullis"),
        ("Russula vesca", "Rusula vesca"), ("Senecio erucifolius", "Jacobaea erucifolia"),
    ]  # fmt: skip
    unrelated = ["Poa pratensis", "Festuca pratensis", "Russula aurantiaca", "Lactarius aurantiacus"]
    unrelated += ["Carex microcarpa", "Carex macrocarpa", "Cortinarius sp. 1", "Cortinarius sp. 2"]
    taxa = named(*(name for pair in pairs for name in pair), *unrelated, "Amanita phaloides")
    near_miss, *doubts = name_doubts(taxa, fungi=True)
    assert "Amanita phalloides" in near_miss.text and near_miss.pair is None
    assert sorted(sorted(doubt.pair) for doubt in doubts) == [[at, at + 1] for at in range(0, 10, 2)]
