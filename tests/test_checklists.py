import json
import zipfile

import pytest

from wildkey.base.errors import InputError, ModelError
from wildkey.taxonomy.checklist import Checklist
from wildkey.taxonomy.doubts import name_doubts
from wildkey.taxonomy.regional import regional_list
from wildkey.taxonomy.taxa import Taxa, Taxon

DARWIN_CORE = """\
taxonID|acceptedNameUsageID|parentNameUsageID|scientificName|taxonRank|taxonomicStatus|vernacularName
1|||Fungi|kingdom|accepted|
2||1|Boletaceae Chevall.|family|accepted|
3||2|Imleria Vizzini|genus|accepted|
7|7|3|Imleria badia (Fr.) Vizzini|species|accepted|Bay bolete
8|7||Boletus badius (Fr.) Fr.|species|homotypicSynonym|
9|8||Xerocomus badius (Fr.) E.-J. Gilbert|species|synonym|
"""
LAYOUTS = {
    "Darwin Core": DARWIN_CORE,
    "TAXREF": """\
REGNE|FAMILLE|CD_NOM|CD_TAXSUP|CD_REF|RANG|LB_NOM|LB_AUTEUR|NOM_COMPLET|NOM_VALIDE|NOM_VERN
Fungi|Boletaceae|8||7|ES|Boletus badius|(Fr.) Fr., 1821|Boletus badius (Fr.) Fr., 1821|Imleria badia (Fr.) Vizzini|
Fungi|Boletaceae|7|3|7|ES|Imleria badia|(Fr.) Vizzini|Imleria badia (Fr.) Vizzini|Imleria badia|Bay bolete, Bolet bai
Fungi|Boletaceae|3||3|GN|Imleria|Vizzini|Imleria Vizzini|Imleria Vizzini|
""",
    "GermanSL": """\
TaxonUsageID|TaxonName|NameAuthor|SYNONYM|TaxonConceptID|TaxonConcept|VernacularName|TaxonRank|IsChildTaxonOfID
1|Fungi||FALSCH|1|Fungi||REG|1
2|Boletaceae||FALSCH|2|Boletaceae||FAM|1
7|Imleria badia|(Fr.) Vizzini|FALSCH|7|Imleria badia|Bay bolete|SPE|2
8|Boletus badius|(Fr.) Fr.|WAHR|7|Imleria badia||SPE|
""",
    "UK Species Inventory": """\
TAXON_VERSION_KEY|TAXON_NAME|TAXON_AUTHORITY|LANGUAGE|NAME_STATUS|RECOMMENDED_TAXON_VERSION_KEY|Family|Kingdom
6|Bay bolete||en|R|7||
7|Imleria badia|(Fr.) Vizzini|la|R|7|Boletaceae|Fungi
8|Boletus badius|(Fr.) Fr.|la|S|7||
""",
    "Svampeatlas": """\
_id|FullName|TaxonName|Author|RankName|accepted_id|parent_id|vernacularname_dk
1|Fungi|Fungi||regn.|1||
2|Boletaceae Chevall.|Boletaceae|Chevall.|fam.|2|1|
7|Imleria badia (Fr.) Vizzini|badia|(Fr.) Vizzini|sp.|7|2|Bay bolete
8|Boletus badius (Fr.) Fr.|badius|(Fr.) Fr.|sp.|7||
""",
    "a column of synonyms": """\
Scientific name|Synonyms|Local name|Family|Kingdom|ID
Imleria badia|Xerocomus badius (Fr.) E.-J. Gilbert, Boletus castaneus auct., B. badius|Bay bolete|BOLETACEAE|Fungi|7
""",
    "a row for each synonym": """\
accepted_name|synonym|common_name|family|kingdom|taxon_id
Imleria badia|Boletus badius|Bay bolete|Boletaceae|Fungi|7
Imleria badia|Xerocomus badius|Bay bolete|Boletaceae|Fungi|7
""",
    "an accepted name with no row": """\
name|current name|accepted id|English name|family|kingdom
Boletus badius|Imleria badia|7|Bay bolete|Boletaceae|Fungi
""",
    "rows that share an id": """\
taxon_id|genus|species|status|common_name|family|kingdom
7|Boletus|badius|Synonym|||
7|Imleria|badia|Accepted|Bay bolete|Boletaceae|Fungi
""",
}
UNSAFE = """\
taxonID|acceptedNameUsageID|scientificName|scientificNameAuthorship|taxonomicStatus
1||Amanita virosa|Bertill.|accepted
2||Agaricus arvensis|Schaeff.|accepted
3||Agaricus campestris|L.|accepted
4|3|Agaricus arvensis|Cooke|misapplied
5|1|Agaricus albus|Fr.|synonym
6|2|Agaricus albus|Pers.|synonym
7|2|Psalliota nivea|Fr.|proParteSynonym
8|2|Psalliota cretacea|auct. non Fr.|synonym
9|2|Psalliota exquisita|sensu Lange|synonym
10|2|Psalliota fissurata|Fr.|misapplied
11|12|Psalliota prima|Fr.|synonym
12|11|Psalliota secunda|Fr.|synonym
13|99|Psalliota orba|Fr.|synonym
"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="list.txt"):
        (tmp_path / name).write_text(text.replace("|", "\t"), "utf-8")
        return Checklist.read(tmp_path / name)

    return read


def named(*names):
    return Taxa(map(Taxon.named, names))


def assert_is_the_bay_bolete(checklist):
    (taxon,) = checklist
    assert checklist.accepted("boletus_badius") == taxon
    details = taxon.species, taxon.family, taxon.kingdom, taxon.common_name, taxon.taxon_id
    assert details == ("Imleria badia", "Boletaceae", "Fungi", "Bay bolete", "7")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_species(read, layout):
    checklist = read(LAYOUTS[layout])
    assert_is_the_bay_bolete(checklist)
    assert Checklist.from_json(checklist.to_json()) == checklist


@pytest.mark.parametrize("described", [True, False])
def test_an_archive_with_its_common_names(tmp_path, described):
    header, *rows = (line.rpartition("|")[0] for line in DARWIN_CORE.splitlines())
    fields = "".join(
        f'<field index="{at}" term="http://rs.tdwg.org/dwc/terms/{term}"/>' for at, term in enumerate(header.split("|"))
    )
    meta = f"""<archive xmlns="http://rs.tdwg.org/dwc/text/">
        <core rowType="http://rs.tdwg.org/dwc/terms/Taxon" fieldsTerminatedBy="\\t" fieldsEnclosedBy="">
          <files><location>Taxon.csv</location></files><id index="0"/>{fields}</core>
        <extension rowType="http://rs.gbif.org/terms/1.0/VernacularName" ignoreHeaderLines="1">
          <files><location>VernacularName.csv</location></files><coreid index="0"/>
          <field index="1" term="http://rs.tdwg.org/dwc/terms/vernacularName"/>
          <field index="2" term="http://rs.gbif.org/terms/1.0/isPreferredName"/></extension></archive>"""
    with zipfile.ZipFile(tmp_path / "list.zip", "w") as archive:
        archive.writestr("Taxon.csv", "\n".join(rows if described else [header, *rows]).replace("|", "\t"))
        archive.writestr("VernacularName.csv", "taxonID,vernacularName,isPreferredName\n7,Cep,\n7,Bay bolete,true")
        if described:
            archive.writestr("meta.xml", meta)
        archive.extractall(tmp_path / "unpacked")
    assert_is_the_bay_bolete(Checklist.read(tmp_path / "list.zip"))
    assert_is_the_bay_bolete(Checklist.read(tmp_path / "unpacked"))


def test_a_plain_list(read, caplog):
    checklist = read("Fungi of the valley\n- Imleria badia (syn. Boletus badius)\nPoa annua L.,\npoa_annua\n")
    assert [taxon.species for taxon in checklist] == ["Imleria badia", "Poa annua"]
    assert checklist.accepted("Boletus badius").species == "Imleria badia"
    assert checklist.left_out == ["Fungi of the valley"] and "Fungi of the valley" in caplog.text


def test_the_synonym_of_a_line_that_is_left_out_joins_no_other_species(read):
    checklist = read("Poa annua\n= Ochlopoa annua\nGalerina sp. (syn. Pholiota marginata)\nAmanita\n")
    assert checklist.names_of(0) == ["Poa annua", "Ochlopoa annua"]
    assert checklist.left_out == ["Galerina sp.", "Amanita"]


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        ("Boletus badius = Imleria badia\n", "list.txt", "several names"),
        ("species\n", "list.csv", "no accepted species"),
        ("Poa annua", "list.zip", "readable Darwin Core archive"),
    ],
)
def test_a_list_that_cant_be_used_says_why(read, text, name, cause):
    with pytest.raises(InputError, match=cause):
        read(text, name)


def test_misapplied_and_ambiguous_names_merge_nothing(read, caplog):
    checklist = read(UNSAFE)
    assert "left out 3 synonyms" in caplog.text
    doubtful = ["Agaricus albus", *(f"Psalliota {epithet}" for epithet in "nivea cretacea exquisita fissurata".split())]
    names = ["Agaricus arvensis", "Agaricus campestris", *doubtful]
    taxa, new_labels = named(*names).with_checklist(checklist)
    assert ([taxon.species for taxon in taxa], new_labels) == (names, list(range(7)))
    assert sum("ambiguous or misapplied" in doubt.text for doubt in name_doubts(taxa, fungi=False)) == 5
    assert taxa.with_known_poisons()[2].known_poisonous  # it may mean the destroying angel
    assert checklist.accepted("Agaricus albus Pers.").species == "Agaricus arvensis"


def test_with_a_checklist_two_names_are_one_species(read):
    taxa = Taxa(checklist=read(DARWIN_CORE))
    typed = [Taxon.named("Boletus badius Fr.").model_copy(update={"taxon_id": "a", "family": "Old"})]
    typed += [Taxon.named("Poa annua"), Taxon.named("Imleria badia").model_copy(update={"taxon_id": "b"})]
    assert [taxa.include(taxon) for taxon in typed] == [0, 1, 0]
    bolete = taxa[0]
    assert (bolete.species, bolete.genus, bolete.family, bolete.taxon_id) == (
        "Imleria badia",
        "Imleria",
        "Boletaceae",
        "7",
    )
    assert (bolete.scientific_name, bolete.aliases) == ("Imleria badia (Fr.) Vizzini", ("Boletus badius",))
    assert regional_list(taxa, ["Xerocomus badius"]).labels == [0] == [taxa.copy().label_of("Xerocomus badius")]
    assert {"Xerocomus badius", "Bay bolete", "Boletus badius"} <= set(taxa.search_names(0))


def test_a_checklist_that_comes_later_renames_and_merges(read):
    old = named("Xerocomus badius", "Poa annua", "Imleria badia", "Boletus badius")
    taxa, new_labels = old.with_checklist(read(DARWIN_CORE))
    assert ([taxon.species for taxon in taxa], new_labels) == (["Imleria badia", "Poa annua"], [0, 1, 0, 0])
    assert taxa[0].wildkey_id == old[2].wildkey_id
    assert [taxa.find(taxon) for taxon in old] == [[label] for label in new_labels]


def test_a_checklist_joins_two_classes_alike_at_training_and_later(read):
    classes = [Taxon(species="Boletus badius", class_id="4"), Taxon(species="Xerocomus badius", class_id="5")]
    trained = Taxa(checklist=read(DARWIN_CORE))
    assert [trained.include(taxon) for taxon in classes * 2] == [0] * 4
    later, _ = Taxa(classes).with_checklist(trained.checklist)
    assert later[0].aliases == trained[0].aliases == ("Boletus badius", "Xerocomus badius", "5")


def test_accepted_names_are_appended_once(read):
    checklist = read("Poa annua\nPoa annua var. reptans\nPoa\nCarex flava subsp. alpina\nZea mays\n")
    taxa = Taxa([Taxon.named("Zea mays")], checklist).with_accepted_names().with_accepted_names()
    assert [taxon.species for taxon in taxa] == ["Zea mays", "Poa annua", "Carex flava subsp. alpina"]


def test_a_poison_flag_holds_under_any_name_of_the_species(read):
    checklist = read(
        "species|synonyms|poisonous\nNovus primus|Amanita phalloides|\nNovus secundus|Vetus secundus|1\n"
        "Galerina marginata|Vetus marginatus|\nMacrolepiota procera|Lepiota procera|\n"
    )
    taxa = Taxa(named("Novus primus", "Vetus secundus", "Vetus marginatus", "Macrolepiota procera"), checklist)
    assert [taxon.known_poisonous for taxon in taxa.with_known_poisons()] == [True, True, True, None]
    under_another, _ = taxa.with_checklist(read("species|synonyms\nNovus primus|\nMacrolepiota procera|\n"))
    assert [taxon.known_poisonous for taxon in under_another.with_known_poisons()] == [True, True, True, None]


def test_a_poison_column_is_read_or_reported(read, caplog):
    (taxon,) = read("species|poisonous\nNovus primus|Deadly poisonous\n")
    assert taxon.known_poisonous and not caplog.text
    read("species|Toxicity\nNovus primus|high\n")
    assert "the column 'Toxicity' isn't used" in caplog.text


def test_the_stored_form_of_format_1_stays_readable():
    accepted = {"species": ["Imleria badia"], "scientific_name": [""], "common_names": [["Bay bolete"]]}
    accepted |= {"family": ["Boletaceae"], "kingdom": ["Fungi"], "taxon_id": ["7"], "known_poisonous": [False]}
    synonyms = {"species": ["Boletus badius"], "scientific_name": [""], "kind": ["synonym"], "entry": [0]}
    stored = {"format": 1, "name": "list.csv", "accepted": accepted, "synonyms": synonyms}
    assert_is_the_bay_bolete(Checklist.from_json(json.dumps(stored).encode()))
    synonyms["entry"] = [1]
    with pytest.raises(ModelError, match="points to no accepted name"):
        Checklist.from_json(json.dumps(stored).encode())
