"""Jobs on Ray Data: one actor for each GPU, or for each few cores. Ray reruns a dead actor's jobs."""

import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from wildkey.base.errors import WildkeyError
from wildkey.base.settings import Settings
from wildkey.engine.engine import Engine
from wildkey.engine.parallel import Worker, map_threads
from wildkey.engine.process import SHORT_SPIN, configure_process

In = TypeVar("In")
Out = TypeVar("Out")

_JOBS_PER_TASK = (4, 256)  # least and most
_CORES_PER_ACTOR = 4


class _Actor:
    def __init__(self, make_worker: Callable[[Engine], Worker[Any, Any]], settings: Settings, directory: Path) -> None:
        self._make_worker, self._settings, self._directory = make_worker, settings, directory
        self._worker: Worker[Any, Any] | None = None
        configure_process(settings)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        results = [pickle.dumps(self._run(pickle.loads(jobs))) for jobs in batch["jobs"]]
        return {"results": np.array(results, dtype=object)}

    def _run(self, jobs: list[Any]) -> list[Any] | WildkeyError:
        try:
            if self._worker is None:
                if not self._directory.is_dir():
                    raise WildkeyError(f"A Ray worker can't see {self._directory}; nodes must share the files.")
                os.chdir(self._directory)
                self._worker = self._make_worker(Engine(self._settings, cached=True))
            return list(map_threads(self._worker, jobs))
        except WildkeyError as error:
            return error


def map_ray(
    make_worker: Callable[[Engine], Worker[In, Out]], jobs: Iterable[In], settings: Settings, address: str
) -> Iterator[Out]:
    if address in ("", "local"):
        raise WildkeyError("--ray takes the address of a running cluster, or `auto`.")
    try:
        import ray
        import ray.data
    except ImportError:
        raise WildkeyError("--ray needs Ray: install Wildkey with its `ray` extra.") from None
    try:
        ray.init(address, ignore_reinit_error=True, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise WildkeyError(f"Found no Ray cluster at {address}: {error}") from None
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)

    actors, needs = _actor_pool(ray.cluster_resources())
    jobs = list(jobs)
    per_task = int(np.clip(len(jobs) // (8 * actors), *_JOBS_PER_TASK))
    tasks = [{"jobs": pickle.dumps(jobs[start : start + per_task])} for start in range(0, len(jobs), per_task)]
    if not tasks:  # Ray refuses a pool of no actors
        return
    results = ray.data.from_items(tasks, override_num_blocks=len(tasks)).map_batches(
        _Actor,
        fn_constructor_args=(make_worker, settings, Path.cwd()),
        compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=min(actors, len(tasks)), max_size=actors),
        batch_size=1,
        runtime_env={"env_vars": SHORT_SPIN},  # an actor imports torch before it can configure itself
        **needs,
    )
    for row in results.iter_rows():
        if isinstance(outcome := pickle.loads(row["results"]), WildkeyError):
            raise outcome
        yield from outcome


def _actor_pool(resources: dict[str, float]) -> tuple[int, dict[str, Any]]:
    if gpus := int(resources.get("GPU", 0)):
        return gpus, {"num_gpus": 1}
    cores = int(resources.get("CPU", 1))
    each = max(1, min(_CORES_PER_ACTOR, cores // 2))
    return max(1, cores // each), {"num_cpus": each}
