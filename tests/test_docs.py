"""Runs the commands in the README and the manual, offline.

A block runs unless the line above it says `<!-- not run: why -->`. Tiny real models stand in for the starters and
for those from the hub, and a local server for GBIF. Where the line says `a person checks PROJECT`, the test does that.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

from cover_kit import points_table
from gbif_server import GbifServer
from kit import (
    FUNGI,
    PLANTS,
    ROOT,
    Server,
    draw,
    draw_plot,
    save,
    save_classifier,
    wildkey,
)
from project_kit import card, decide, entries, label_halves
from wildkey.model.recipe import load_recipe, split_backbone
from wildkey.project.store import Project
from wildkey_training.importing import PLANTCLEF_HUB

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run.*\n)?```(\w+)\n((?s:.*?))```")
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"], "r": ["Rscript", "-e"]}
SHOWN_FILES = {"toml": "small.toml", "csv": "visits.csv"}
ONLY_SHOWN = ("json", "text", "bat")
PERSON_CHECKS = re.compile(r"a person checks (\S+)")


@pytest.fixture(scope="module")
def offline(tmp_path_factory, vit, siglip, fungi_bundle, plants_bundle):
    hub = tmp_path_factory.mktemp("hub")

    def snapshot_of(model):
        (refs := hub / f"models--{model.replace('/', '--')}" / "refs").mkdir(parents=True)
        (refs / "main").write_text("0" * 40)
        return refs.with_name("snapshots") / ("0" * 40)

    save_classifier(snapshot_of(PLANTCLEF_HUB))
    dinov2, text_side = (split_backbone(text)[0] for text in load_recipe("fungi", "default").every_backbone)
    for model, stand_in in {dinov2: vit[:-3], "facebook/dinov2-small": vit[:-3], text_side: siglip}.items():
        shutil.copytree(stand_in, snapshot_of(model))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"HF_HUB_CACHE": str(hub), "HF_HUB_OFFLINE": "1"}.items():
            patch.setenv(name, value)
            patch.setattr(constants, name, value)  # this process has read its environment already
        patch.setenv("WILDKEY_FUNGI", str(fungi_bundle))
        patch.setenv("WILDKEY_PLANTS", str(plants_bundle))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture(scope="module")
def service(offline):
    with Server() as running:
        yield running


@pytest.fixture
def workplace(tmp_path, plants_bundle):
    """The files that the manual supposes its reader has."""
    for seed, name in enumerate(("cap.jpg", "gills.jpg", "foray/1.jpg")):
        save(draw(0, seed), tmp_path / name)
    for folder, kinds in (("my-photos", [0, 1]), ("test-photos", [0, 1]), ("new-photos", [2])):
        for kind in kinds:
            save(draw(kind, len(folder)), tmp_path / folder / FUNGI[kind] / "1.jpg")
    for kind in range(2):
        save(draw(kind), tmp_path / "my-plant-photos" / PLANTS[kind] / "1.jpg")
        save(draw_plot(kind, 3), tmp_path / f"plots/{kind}.jpg")
    save(draw_plot(0, 3), tmp_path / "plot.jpg")
    card(tmp_path / "card")
    for seed, name in enumerate(("2025/IMG_0412", "2025/IMG_0413", "2026/IMG_0087", "2026/IMG_0088")):
        save(draw_plot(seed % 3, 3, seed, (300, 300)), tmp_path / f"{name}.jpg")
    (tmp_path / "region.txt").write_text("Amanita muscaria\nBoletus edulis\n")
    (tmp_path / "checklist.csv").write_text("species\nAmanita muscaria\nBoletus edulis\n")
    (tmp_path / "labelled-plots.csv").write_text(f"filename,species\nplots/0.jpg,{PLANTS[0]}\nplots/1.jpg,{PLANTS[1]}")
    (tmp_path / "marks.csv").write_text("filename,species,x,y\nplot.jpg,Carex flava,450,300\n")
    points_table(tmp_path, range(2))
    (tmp_path / "true-cover.csv").write_text("filename,label,cover\nplot.jpg,litter,50\n")
    shutil.copytree(plants_bundle, tmp_path / "artifacts/my-plants")
    records = wildkey("survey", tmp_path / "plots", "-b", plants_bundle, "--format", "json").json
    checked = (json.dumps(record | {"checked": record["answer"]["species"]}) for record in records)
    (tmp_path / "run-checked.jsonl").write_text("\n".join(checked))
    return tmp_path


def steps_of(page):
    """What to do for each of a page's blocks: its language and text, or "person" and a project."""
    for skipped, language, text in BLOCK.findall(page.read_text()):
        if project := PERSON_CHECKS.search(skipped):
            yield "person", project[1]
        elif not skipped and language not in ONLY_SHOWN:
            yield language, text


def check_as_a_person(project):
    for entry in entries(project):
        is_plot = entry.kind == "plot"
        decide(project, entry, checked=True, abundance=[{"name": PLANTS[3], "text": "2a"}] if is_plot else None)
        if is_plot:
            label_halves(project, entry, 20)


def run(language, text):
    ran = subprocess.run([*RUNNERS[language], text], capture_output=True, text=True)
    assert ran.returncode == 0, f"{text}\n{ran.stderr}"


def run_commands(text):
    """A plain `wildkey` command runs in this process, which saves the seconds that importing torch takes."""
    for line in text.replace("\\\n", " ").splitlines():
        if line.startswith("wildkey ") and not re.search(r"[|<>$*{~;&]", re.sub(r'"[^"$]*"', "", line)):
            wildkey(*shlex.split(line, comments=True)[1:])
        else:
            run("sh", line)


@pytest.mark.parametrize("page", [page for page in PAGES if any(steps_of(page))], ids=lambda page: page.name)
def test_the_commands_on_a_page_work(page, workplace, service, monkeypatch):
    monkeypatch.chdir(workplace)
    steps = [(language, text.replace("http://127.0.0.1:8000", service.url)) for language, text in steps_of(page)]
    for language, text in steps:
        if language in SHOWN_FILES:
            Path(SHOWN_FILES[language]).write_text(text)
    has_r = shutil.which("Rscript") or os.environ.get("CI")
    with GbifServer() as gbif:
        for key in ("MUSC", "EDUL"):
            gbif.observe(key)
        monkeypatch.setenv("WILDKEY_GBIF_URL", gbif.url)
        for language, text in steps:
            if language == "person":
                check_as_a_person(Project(Path(text)))
            elif language == "sh" and page.name != "README.md":  # the README's run in a real shell
                run_commands(text)
            elif language in RUNNERS and (language != "r" or has_r):
                run(language, text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors, target
