"""The record of what models have learned from a project, and where the project keeps models of its own."""

from pathlib import Path
from sqlite3 import Connection

from pydantic import BaseModel, Field

from wildkey.base.console import counted, some_of
from wildkey.model.info import MANIFEST, Task
from wildkey.project.facts import Kind, now

MODELS = "models"
_ENOUGH_TO_TRUST = 20  # held-out records


class Figures(BaseModel):
    """Two models on the same held-out records, none of which either was taught."""

    measure: str
    records: int
    before: float
    after: float


class LessonReport(BaseModel):
    """Part of the project's format."""

    model: str
    version_before: str
    version_after: str | None = Field(None, description="Null until the bundle is saved.")
    made_own_copy: bool = Field(False, description="Whether the project's own bundle began with this lesson.")
    taught: int = Field(0, description="Records that the model newly learned from.")
    marks: int = Field(0, description="Boxes and points that became references.")
    forgotten: int = Field(0, description="References that it dropped or relabelled, since their decisions changed.")
    new_species: list[str] = []
    threshold: float | None = None
    taught_plots: list[str] = []
    held_out: Figures | None = None
    problems: list[str] = []

    def lines(self) -> list[str]:
        lines = [f"Learned from {counted(self.taught, 'checked record')}."] * bool(self.taught)
        if self.marks:
            lines.append(f"Learned from {counted(self.marks, 'marked plant')}.")
        if self.forgotten:
            lines.append(f"Forgot what {counted(self.forgotten, 'photo')} had taught under decisions since changed.")
        lines += [f"New species: {some_of(self.new_species)}."] * bool(self.new_species)
        lines += [] if self.threshold is None else [f"The threshold is now {self.threshold:g}."]
        if (figures := self.held_out) is None:
            return [*lines, "Too few checked records can be held out, so there are no figures before and after."]
        lines.append(
            f"On {counted(figures.records, 'checked record')} that neither model was taught, {figures.measure} "
            f"was {figures.before:.0%} before and is {figures.after:.0%} now."
        )
        return lines + ["Those are too few to tell which model is better."] * (figures.records < _ENOUGH_TO_TRUST)


class Lesson(BaseModel):
    id: int
    task: Task
    who: str
    at: str
    is_taken_back: bool
    report: LessonReport
    lines: list[str] = Field(description="The report in plain words.")


def read_lessons(database: Connection, task: Task) -> list[Lesson]:
    """The latest first."""
    return [
        Lesson(
            **{column: row[column] for column in ("id", "task", "who", "at")},
            is_taken_back=row["taken_back_by"] is not None,
            report=(report := LessonReport.model_validate_json(row["report"])),
            lines=report.lines(),
        )
        for row in database.execute("SELECT * FROM lessons WHERE task = ? ORDER BY id DESC", (task,))
    ]


def changed_since(database: Connection, kind: Kind, time: str) -> int:
    """On how many records a decision that learning depends on was made or taken back since."""
    query = """
    SELECT count(DISTINCT record) FROM decisions JOIN records ON records.id = record
    JOIN changes ON changes.id = coalesce(taken_back_by, change)
    WHERE kind = ? AND at > ? AND topic IN ('checked', 'set_aside', 'photos', 'marks')
    """
    return database.execute(query, (kind, time)).fetchone()[0]


def add_lesson(database: Connection, task: Task, who: str, report: LessonReport) -> None:
    database.execute(
        "INSERT INTO lessons VALUES (NULL, ?, ?, ?, ?, NULL)", (task, who, now(), report.model_dump_json())
    )


def finish_lesson(database: Connection, task: Task, version: str) -> Lesson | None:
    """Complete the lesson whose bundle was being saved, or drop it if the bundle still has its old `version`."""
    lesson = next((each for each in read_lessons(database, task) if each.report.version_after is None), None)
    if lesson is None:
        return None
    if version == lesson.report.version_before:
        database.execute("DELETE FROM lessons WHERE id = ?", (lesson.id,))
        return None
    lesson.report.version_after = version
    database.execute("UPDATE lessons SET report = ? WHERE id = ?", (lesson.report.model_dump_json(), lesson.id))
    return lesson


def own_bundle_folder(project: Path, task: Task, base_version: str) -> Path:
    """Named after the bundle that it grew from, so that it stands in for no other."""
    return project / MODELS / f"{task}-{base_version}"


def own_bundles(project: Path, task: Task) -> list[Path]:
    """The one that changed last comes first."""
    manifests = (project / MODELS).glob(f"{task}-*/{MANIFEST}")
    return [manifest.parent for manifest in sorted(manifests, key=lambda path: -path.stat().st_mtime)]
