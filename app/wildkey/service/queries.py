"""A URL's query: checking its names, and reading it straight into a job's typed options."""

import difflib
from collections import Counter
from collections.abc import Mapping
from typing import Any, Generic, TypeVar, get_args, get_origin

from fastapi import Request
from pydantic import BaseModel, Field
from starlette.datastructures import QueryParams

from wildkey.base.errors import InputError
from wildkey.model.options import BaseOptions
from wildkey.service.problems import RefusedError

JobOptions = TypeVar("JobOptions", bound=BaseOptions)

_LONGEST_NAME_SHOWN = 80
_SHOWN_IN_THE_FORM = "species"  # a short regional list works in the query too


class ModelChoice(BaseModel):
    """A route's query is this and its job's options, so an option that a job gains appears in the route."""

    model: str | None = Field(None, description="A name from `GET /models`. Without one, the job's default.")


class FromQuery(Generic[JobOptions]):
    """A dependency that gives a `GuardedRoute` its options, and their description in /docs.

    FastAPI's own `Query()` does the same, but inspects every field's type again for every request. For a dozen
    options, that was a third of the event loop's work.
    """

    def __init__(self, kind: type[JobOptions]) -> None:
        self._kind = kind
        self.takes_many = {name: is_list(field.annotation) for name, field in kind.model_fields.items()}

    async def __call__(self, request: Request) -> JobOptions:
        query = request.query_params
        return self._kind.of(**{name: query.getlist(name) if self.takes_many[name] else query[name] for name in query})

    def openapi_parameters(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "in": "query", "description": schema.get("description"), "schema": schema}
            for name, schema in self._kind.model_json_schema()["properties"].items()
            if name != _SHOWN_IN_THE_FORM
        ]


def is_list(annotation: object) -> bool:
    return get_origin(annotation) in (list, tuple, set, frozenset) or any(map(is_list, get_args(annotation)))


def check_names(query: QueryParams, takes_many: Mapping[str, bool]) -> None:
    """Refuse what would otherwise be dropped in silence: an unknown name, or a second value where one is taken."""
    for name, count in Counter(name for name, _ in query.multi_items()).items():
        if name not in takes_many:
            name = name[:_LONGEST_NAME_SHOWN]
            nearest = difflib.get_close_matches(name.lower(), takes_many, n=1)
            advice = f"Did you mean {nearest[0]}?" if nearest else f"It takes {', '.join(takes_many) or 'none'}."
            raise RefusedError(422, "unknown_option", f"{name}: this route has no such option. {advice}")
        if count > 1 and not takes_many[name]:
            raise InputError(f"{name}: give this option only once.")
