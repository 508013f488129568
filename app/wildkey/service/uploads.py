"""The parts of a multipart form that the identifying routes share: photos and a regional list."""

import re
from typing import Annotated, TypeVar

from fastapi import Form, UploadFile
from pydantic import WithJsonSchema
from starlette.datastructures import FormData

from wildkey.base.errors import InputError, TooLargeError
from wildkey.base.settings import Settings
from wildkey.model.options import Options
from wildkey.photos.photo import Photo

JobOptions = TypeVar("JobOptions", bound=Options)

LONGEST_SPECIES_LIST = 4_000_000  # bytes
_LONGEST_FILE_NAME = 200

# Swagger UI shows a file picker only for this older spelling of a file.
PhotoFile = Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]
SpeciesField = Annotated[str, Form(description="A regional list, one name a line. Only these are candidates.")]


def check_fields(form: FormData, *known: str) -> None:
    if misplaced := sorted(set(form) - set(known)):
        raise InputError(
            f"{misplaced[0][:80]}: the form has no such field, only {' and '.join(known)}. "
            "Options go in the URL's query."
        )


def with_regional_list(options: JobOptions, form: FormData) -> JobOptions:
    """The options, with the names from every `species` field beside those in the query."""
    fields = form.getlist("species")
    if not all(isinstance(field, str) for field in fields):
        raise InputError("species: send the list as text, not as a file.")
    texts = [*map(str, fields), *(options.species or ())]
    if not texts:
        return options
    if sum(map(len, texts)) > LONGEST_SPECIES_LIST:
        raise TooLargeError(f"species: the list is over the limit of {LONGEST_SPECIES_LIST / 1e6:g} MB.")
    names = tuple(line for text in texts for line in re.split(r"[\r\n;\ufeff]+", text) if line.strip())
    return options.model_copy(update={"species": names or None})


def read_photo(upload: UploadFile, limits: Settings) -> Photo:
    """The upload is closed, so that its bytes are held only once."""
    name = re.split(r"[/\\]", upload.filename or "")[-1][:_LONGEST_FILE_NAME] or "the upload"
    with upload.file:
        return Photo(upload.file.read(), name, limits)
