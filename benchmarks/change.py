"""How the time of a change report and of the matrices grows with the number of visits.

    python -m benchmarks.change --visits 1000 10000

Each plot has five visits, each with 8 listed species and 22 runners-up out of 250. A person has checked every second
plot and given its covers. Each command runs in a process of its own, so its time includes Python's start.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import print_hardware, print_table
from wildkey.plots.decision import decide
from wildkey.records.abundance import GivenAbundance, parse_abundance
from wildkey.records.record import PlotRecord, derive_uid, read_run, unscored
from wildkey.tables.cover import BRAUN_BLANQUET

TEMPLATE = Path(__file__).parents[1] / "tests/runs/plots.jsonl"
VISITS_A_PLOT, SPECIES, CANDIDATES, LISTED = 5, 250, 30, 8
COMMANDS = ["change csv", "export matrix", "export matrix-cover", "export turboveg", "export csv"]


def visits(count: int) -> Iterator[PlotRecord]:
    template, chance = next(read_run(TEMPLATE)), random.Random(0)
    assert isinstance(template, PlotRecord) and template.answer
    answer = template.answer
    names = [f"Poa {chr(97 + number // 26)}{chr(97 + number % 26)}ensis" for number in range(SPECIES)]
    settings = answer.settings.model_copy(update={"threshold": 0.0, "top_k": LISTED})
    for number in range(count):
        plot, year = divmod(number, VISITS_A_PLOT)
        scored = [
            answer.species[0].model_copy(update={"species": name, "genus": "Poa", "score": round(chance.random(), 6)})
            for name in random.Random(plot).sample(names, CANDIDATES)
        ]
        own = answer.model_copy(update=decide(scored, answer.map, settings))
        facts = {
            "id": f"{plot}-{year}",
            "uid": derive_uid(number),
            "plot_id": str(plot),
            "date": f"{2020 + year}-06-01",
        }
        record = template.model_copy(update={**facts, "answer": own})
        if plot % 2:
            record.checked = [unscored(species) for species in own.species]
            covers = (parse_abundance(code, "braun-blanquet") for code in chance.sample([*BRAUN_BLANQUET], LISTED))
            record.abundances = [GivenAbundance(taxon=taxon, abundance=next(covers)) for taxon in record.checked]
        yield record


def cost(command: str, run: Path) -> str:
    """In CPU time."""
    name, format = command.split()
    arguments = [name, str(run), "--format", format, "--out", f"{run}.{name}-{format}.csv"]
    program = [sys.executable, "-c", "from wildkey.cli.main import main; main()", *arguments]
    environment = os.environ | {"WILDKEY_CACHE_DIR": str(run.parent)}
    _, status, usage = os.wait4(subprocess.Popen(program, stderr=subprocess.DEVNULL, env=environment).pid, 0)
    assert status == 0, command
    return f"{usage.ru_utime + usage.ru_stime:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visits", type=int, nargs="+", default=[1000, 10_000])
    counts = parser.parse_args().visits
    print_hardware()
    with tempfile.TemporaryDirectory() as folder:
        runs = [Path(folder, f"{count}.jsonl") for count in counts]
        for count, run in zip(counts, runs, strict=True):
            with run.open("w", encoding="utf-8") as file:
                file.writelines(record.model_dump_json() + "\n" for record in visits(count))
        rows = [[command, *(cost(command, run) for run in runs)] for command in COMMANDS]
    print_table(["Command and format", *(f"{count:,} visits" for count in counts)], rows)


if __name__ == "__main__":
    main()
