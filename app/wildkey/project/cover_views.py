"""A plot's cover as the person who labels it sees it."""

from pydantic import BaseModel, Field

from wildkey.base.console import counted
from wildkey.base.ticket import Ticket
from wildkey.cover.answer import CoverAnswer
from wildkey.cover.progress import CoverProgress, progress
from wildkey.project.cover_model import NO_POINTS, Labelling, ProjectCover, count_behind
from wildkey.project.entries import Entry

MOST_READ_AT_ONCE = 3  # labelled photos; more are left to the background


class CoverView(BaseModel):
    answer: CoverAnswer | None = None
    reason: str | None = Field(None, description="Why there is no answer.")
    is_preparing: bool = Field(False, description="True if asking again in a few seconds will help.")
    progress: CoverProgress | None = Field(None, description="The model's held-out error, and what to label next.")
    plots_behind: int = Field(0, description="How many plots the model, as it now is, has yet to measure.")


def view_cover(cover: ProjectCover, entry: Entry, ticket: Ticket) -> CoverView:
    with cover.project.reading() as database:
        labelling = Labelling.read(database)
    cover.grid(entry, ticket)  # even with nothing to answer, so that the first label needn't wait for the backbone
    if len(unread := cover.unread(labelling)) > MOST_READ_AT_ONCE:
        reason = f"The model has yet to read {counted(len(unread), 'labelled photo')}. You can go on labelling."
        return CoverView(reason=reason, is_preparing=True)
    if (bundle := cover.fitted()) is None:
        return CoverView(reason=NO_POINTS)
    with cover.project.reading() as database:
        behind = count_behind(database, bundle.version)
    return CoverView(answer=cover.answer(bundle, entry, ticket), progress=progress(bundle), plots_behind=behind)
