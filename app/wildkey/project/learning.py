"""Teaching a bundle from a project's checked records, and taking that back."""

import shutil
from pathlib import Path

from pydantic import BaseModel, Field

from wildkey.base.errors import InputError
from wildkey.model.bundle import Bundle
from wildkey.model.info import MANIFEST, ModelInfo, Task
from wildkey.model.saving import revise_bundle, save_bundle, undo_folder, undo_last_change
from wildkey.model.storage import read_manifest, starter_path
from wildkey.project.changes import Change
from wildkey.project.errors import ConflictError
from wildkey.project.facts import KIND_OF
from wildkey.project.lessons import (
    Lesson,
    add_lesson,
    changed_since,
    finish_lesson,
    own_bundle_folder,
    own_bundles,
    read_lessons,
)
from wildkey.project.store import Project
from wildkey.project.teaching import Teacher, teaching_records
from wildkey.project.teaching_fungi import teach_fungi
from wildkey.project.teaching_plots import teach_plots

_LESSONS_SHOWN = 20


class Learning(BaseModel):
    model: ModelInfo
    teachers: int = Field(description="How many records can teach.")
    changed: int = Field(description="How many records have a new check, mark or grouping since it last learned.")
    undo: int | None = Field(description="The lesson that can be taken back.")
    lessons: list[Lesson] = Field(description="The latest first.")


def learning_of(project: Project, bundle: Bundle, info: ModelInfo) -> Learning:
    """`info` is the bundle's, under the name by which it is served."""
    kind, undoable = KIND_OF[bundle.recipe.task], lesson_to_take_back(project, bundle)
    with project.reading() as database:
        lessons = [each for each in read_lessons(database, bundle.recipe.task) if each.report.version_after]
        learned_at = next((each.at for each in lessons if each.report.version_after == bundle.version), "")
        return Learning(
            model=info,
            teachers=len(teaching_records(database, kind)),
            changed=changed_since(database, kind, learned_at),
            undo=undoable.id if undoable else None,
            lessons=lessons[:_LESSONS_SHOWN],
        )


def bundle_in_use(project: Path, base: Path) -> Path:
    """The project's own bundle that grew from `base`, if it has one. In place of a starter, its latest will do."""
    manifest, version = read_manifest(base)
    own = own_bundles(project, task := manifest.recipe.task)
    if own and base.resolve() == starter_path(task).resolve():
        return own[0]
    return folder if (folder := own_bundle_folder(project, task, version)) in own else base


def teach(teacher: Teacher, bundle: Bundle, who: str, *, is_new_copy: bool = False) -> Bundle:
    """The taught bundle. Save it, and then call `note_saved`, which completes the lesson."""
    task = bundle.recipe.task
    note_saved(teacher.project, bundle)  # after a lesson that was cut off
    taught, report = (teach_fungi if task == "fungi" else teach_plots)(teacher, bundle)
    with teacher.project.writing() as database:
        add_lesson(database, task, who, report.model_copy(update={"made_own_copy": is_new_copy}))
    return taught


def note_saved(project: Project, bundle: Bundle) -> Lesson | None:
    with project.writing() as database:
        return finish_lesson(database, bundle.recipe.task, bundle.version)


def learn_into_own_bundle(teacher: Teacher, served: Bundle, who: str) -> Lesson | None:
    """The served bundle may be shared or read-only, so it is left as it is."""
    project, task, folder = teacher.project, served.recipe.task, served.folder
    if folder is None or not _is_own(project, task, folder):
        folder = own_bundle_folder(project.folder, task, served.version)
    is_first = not (folder / MANIFEST).is_file()
    if is_first:
        save_bundle(served, folder)
    try:
        return note_saved(
            project, revise_bundle(folder, lambda bundle: teach(teacher, bundle, who, is_new_copy=is_first))
        )
    except BaseException:
        if is_first:
            shutil.rmtree(folder)
        raise


def lesson_to_take_back(project: Project, bundle: Bundle) -> Lesson | None:
    """The lesson that made this version of the bundle, if the version before it is still kept."""
    with project.reading() as database:
        lessons = read_lessons(database, bundle.recipe.task)
    is_kept = bundle.folder is not None and (undo_folder(bundle.folder) / bundle.version / MANIFEST).is_file()
    made_it = (each for each in lessons if each.report.version_after == bundle.version and not each.is_taken_back)
    return next(made_it, None) if is_kept else None


def take_lesson_back(project: Project, bundle: Bundle, number: int | None, who: str) -> None:
    """`bundle` is the one that is served. A lesson that it no longer holds is only marked."""
    with project.reading() as database:
        lesson = next((each for each in read_lessons(database, bundle.recipe.task) if each.id == number), None)
    if lesson is None:
        raise InputError(f"lesson: the project has no lesson {number} for {bundle.recipe.task}.")
    if lesson.is_taken_back:
        return
    if bundle.version != lesson.report.version_before:
        if lesson != lesson_to_take_back(project, bundle) or bundle.folder is None:
            raise ConflictError("Only the last change to the served model can be taken back.")
        undo_last_change(bundle.folder)
    with project.writing() as database:
        query = "UPDATE lessons SET taken_back_by = ? WHERE id = ?"
        database.execute(query, (Change(database, who).stored_id(), lesson.id))
    if lesson.report.made_own_copy and bundle.folder and _is_own(project, lesson.task, bundle.folder):
        shutil.rmtree(bundle.folder)  # it is now only a copy of the bundle that it grew from


def _is_own(project: Project, task: Task, folder: Path) -> bool:
    return folder.resolve() in (own.resolve() for own in own_bundles(project.folder, task))
