"""Runs a job's tasks in this process, in several, or on a Dask cluster. Results come back in order."""

import gc
import multiprocessing
import os
import signal
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Generic, TypeVar

import cloudpickle
import loky
import psutil

from phenoscout.errors import SettingError, WorkerError, require_range
from phenoscout.extras import require_extra

Resource = TypeVar("Resource")
Argument = TypeVar("Argument")
Result = TypeVar("Result")

MAX_WORKERS = 256
_MAX_BY_DEFAULT = 6
_TASKS_AHEAD = 3
"""This many tasks for each worker are submitted ahead of the results that were taken."""
_CONNECT_S = 10
_IDLE_S = 120
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # loky would take the loading of a model for a leak, and restart the worker.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
    # glibc would hand each tile's arrays back to the system, and fault them in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(512 << 20),
}
_thread_state = threading.local()


@dataclass(frozen=True)
class WorkerContext(Generic[Resource]):
    """A context gives tasks a resource that can't be sent to a worker, such as open rasters or models.

    `local` is this process's resource. A worker makes its own, once, with `make(stack, threads)`.
    """

    local: Resource
    make: Callable[[ExitStack, int], Resource]
    name: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Workers:
    """Workers run a job's tasks on an executor.

    With no executor, each task runs in this process when its result is asked for.
    """

    executor: Executor | None = None
    count: int = 1
    threads: int = 1

    def map(
        self,
        task: Callable[[Resource, Argument], Result],
        context: WorkerContext[Resource],
        arguments: Iterable[Argument],
    ) -> Iterator[Result]:
        """Yield the result of `task` for each argument, in order.

        Only a few tasks are submitted ahead of the results that were taken, so memory stays flat.
        """
        if self.executor is None:
            yield from (task(context.local, argument) for argument in arguments)
            return
        pending: deque[Future[Result]] = deque()
        for argument in arguments:
            future = self.executor.submit(_run, task, context.make, context.name, self.threads, argument)
            pending.append(future)
            if len(pending) >= _TASKS_AHEAD * self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def check_workers(
    count: int | None, scheduler: str | None, *, own_models: Sequence[object] = ()
) -> int | None:
    """Refuse a wrong choice of workers, and return their count, or None to choose it by the job's size.

    Each worker gets a copy of a script's `own_models`. Those may fill a GPU, so by default there is none.
    """
    if count is not None:
        require_range("`workers`", count, 1, MAX_WORKERS)
        if scheduler:
            raise SettingError("Give `workers` or `scheduler`, not both. A cluster has its own workers.")
    if not own_models:
        return count
    if not scheduler and (count or 1) == 1:
        return 1
    try:
        cloudpickle.dumps(own_models)
    except Exception as error:  # Each library refuses in its own way.
        raise SettingError(
            f"Your own model can't be copied to the workers: {error}. Have it open what it holds at its "
            "first use, or leave out the workers."
        ) from error
    return count


@contextmanager
def open_workers(count: int | None, scheduler: str | None, worthwhile: int, module: str) -> Iterator[Workers]:
    """Start worker processes or connect to a Dask scheduler, for the length of the context.

    By default there is a process for each core, up to `_MAX_BY_DEFAULT`, but no more than are `worthwhile`
    for a job of this size. They import the `module` that has the tasks while this process gets ready.
    """
    cores = loky.cpu_count(only_physical_cores=True)
    if count is None:
        # A daemon, such as a worker of multiprocessing.Pool, may start no processes.
        count = 1 if multiprocessing.current_process().daemon else min(cores, _MAX_BY_DEFAULT, worthwhile)
    if scheduler or count > 1:
        pool = _cluster(scheduler) if scheduler else _processes(count, max(cores // count, 1), module)
        with pool as workers:
            yield workers
    else:
        yield Workers()


@contextmanager
def _processes(count: int, threads: int, module: str) -> Iterator[Workers]:
    """Start a pool of processes.

    Unlike multiprocessing, loky doesn't run the user's script again in each worker.
    """
    executor = loky.ProcessPoolExecutor(
        count, timeout=_IDLE_S, initializer=_init_worker, initargs=(os.getpid(), module), env=_ENVIRONMENT
    )
    try:
        executor.submit(int)  # Starts them, while this process loads its models.
        yield Workers(executor, count, threads)
    except BrokenExecutor as error:
        raise WorkerError(
            "A worker was killed, perhaps for lack of memory. Run the command again, with fewer `workers`: "
            "it goes on from what is finished."
        ) from error
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    """Connect to a Dask scheduler, and wait until it has a worker."""
    require_extra("dask", "`scheduler`")
    import distributed

    try:
        client: Any = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(
            f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_S)
        except TimeoutError as error:
            raise WorkerError(f"The scheduler at {address} has no workers. Start some.") from error
        try:
            yield Workers(client.get_executor(pure=False), sum(client.nthreads().values()))
        except (distributed.KilledWorker, CancelledError) as error:
            raise WorkerError(
                f"The cluster at {address} lost its scheduler, or worker after worker. Look at its logs. "
                "The same command goes on from what is finished."
            ) from error


def _init_worker(parent: int, module: str) -> None:
    """Make a new worker leave Ctrl-C to its parent, and end if the parent is killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    import_module(module)
    gc.freeze()  # No collection of garbage need go through the modules.


def _run(
    task: Callable[[Resource, Argument], Result],
    make: Callable[[ExitStack, int], Resource],
    name: str,
    threads: int,
    argument: Argument,
) -> Result:
    """Run one task in a worker, and make its resource first if this thread doesn't have it yet.

    Each thread keeps its own resource until another job comes, because threads can't share GDAL's datasets.
    """
    if getattr(_thread_state, "name", None) != name:
        getattr(_thread_state, "stack", ExitStack()).close()
        _thread_state.name = None
        _thread_state.stack = ExitStack()
        _thread_state.resource = make(_thread_state.stack, threads)
        _thread_state.name = name
    return task(_thread_state.resource, argument)
