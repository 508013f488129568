"""The app factory."""

from fastapi import Depends, FastAPI
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.middleware.cors import CORSMiddleware

from wildkey import __version__
from wildkey.service import (
    embedding_routes,
    identify_routes,
    project_change_routes,
    project_cover_routes,
    project_job_routes,
    project_routes,
    status_routes,
)
from wildkey.service.access import Access, StripPrefix
from wildkey.service.observe import Observe
from wildkey.service.pages import add_pages
from wildkey.service.problems import answer_problems_as_json
from wildkey.service.schemas import Problem
from wildkey.service.state import Service
from wildkey.service.uploads import LONGEST_SPECIES_LIST
from wildkey.service.warnings import WARNINGS_HEADER

_PROBLEMS = {403: "The caller may not do this.", 422: "A photo or an option can't be used."}
_PROBLEMS_WITH_KEYS = {401: "The key is missing or wrong.", 429: "The key's rate limit is reached: see Retry-After."}


def create_app(service: Service) -> FastAPI:
    settings = service.settings
    app = FastAPI(
        title="Wildkey",
        summary="Names fungi and the plants in a plot from photos. No answer is a basis for eating anything.",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        servers=[{"url": "."}],
        redirect_slashes=False,
        form_limits={"max_files": settings.max_photos, "max_part_size": LONGEST_SPECIES_LIST},
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    problems = _PROBLEMS | (_PROBLEMS_WITH_KEYS if settings.needs_key else {})
    project_modules = project_routes, project_cover_routes, project_change_routes, project_job_routes
    of_project = [module.router for module in project_modules if settings.project]
    for router in (identify_routes.router, embedding_routes.router, status_routes.router, *of_project):
        app.include_router(
            router,
            # This only documents the key. `Access` checks it, before the upload.
            dependencies=[Depends(HTTPBearer(auto_error=False))] if settings.needs_key else [],
            responses={status: {"model": Problem, "description": why} for status, why in problems.items()},
        )
        service.metrics.queued_routes += [
            route.path for route in router.routes if isinstance(route, APIRoute) and route.body_field
        ]
    app.include_router(status_routes.probes)
    add_pages(app)
    answer_problems_as_json(app)

    # Innermost first.
    app.add_middleware(Access, settings=settings)
    if settings.root_path.strip("/"):
        app.add_middleware(StripPrefix, prefix=settings.root_path)
    app.add_middleware(Observe, service=service)
    if settings.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "X-Request-ID"],
            expose_headers=["Retry-After", "X-Request-ID", WARNINGS_HEADER],
        )
    return app
