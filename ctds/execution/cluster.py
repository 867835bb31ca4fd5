"""A Dask cluster in the place of this computer's threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

from ctds.errors import ClusterError
from ctds.execution.parallel import Map, imap, in_order

PATIENCE = 5
"""Seconds to wait for the scheduler, and then for a first worker."""

_AHEAD = 8  # items for each thread, so that one slow file does not leave the other workers idle


@contextmanager
def executor(scheduler: str | None, shared: Sequence[Path], local: Map = imap) -> Iterator[Map]:
    """The map to use: `local`, or the workers of the scheduler at this address, which must all see `shared`.

    Work that goes to a cluster may run twice, and in another folder: it must be repeatable, and use absolute paths.
    """
    if scheduler is None:
        yield local
        return
    import asyncio

    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise ClusterError("--scheduler needs Dask. In the clone of ctds, run `pip install .[cluster]`.") from None
    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has an event loop already
            thread.submit(asyncio.run, _greet(scheduler)).result()
        client = Client(scheduler, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"no Dask scheduler answers at {scheduler}. Give the address that `dask scheduler` printed."
        ) from error
    try:
        _check_workers(client, scheduler, [str(path.resolve()) for path in shared])
        yield partial(_map, client)
    except (KilledWorker, CancelledError, CommClosedError) as error:
        raise ClusterError(f"the cluster at {scheduler} failed: {error}\nRun the command again to go on.") from error
    finally:
        client.close()


async def _greet(scheduler: str) -> None:
    """Dask's own time limit leaves out the handshake, so a port that is open but silent would be awaited for ever."""
    import asyncio

    from distributed import Security
    from distributed.comm import connect

    connecting = connect(scheduler, PATIENCE, **Security().get_connection_args("client"))
    await (await asyncio.wait_for(connecting, PATIENCE)).close()


def _check_workers(client: Any, scheduler: str, shared: Sequence[str]) -> None:
    try:
        client.wait_for_workers(1, timeout=PATIENCE)
    except TimeoutError:
        raise ClusterError(f"the scheduler has no workers. Start some with `dask worker {scheduler}`.") from None

    # Being nested, it travels whole, and so runs on a worker that lacks ctds.
    def look() -> tuple[list[str], list[str]]:
        versions = [found.version for found in metadata.distributions(name="carbon-ctds")]
        return versions, [path for path in shared if not Path(path).exists()]

    own = metadata.version("carbon-ctds")
    for worker, (versions, unseen) in client.run(look).items():
        if versions[:1] != [own]:
            raise ClusterError(f"the worker {worker} does not have ctds {own}. Install the same version there.")
        if unseen:
            raise ClusterError(f"the worker {worker} cannot see {unseen[0]}. Mount it there under the same path.")


def _map[T, R](client: Any, work: Callable[[T], R], items: Iterable[T], title: str | None = None) -> Iterator[R]:
    # The function travels once. As a task's result, and not as scattered data, it outlives the worker that holds it.
    sent = client.submit(lambda: work, pure=False)

    def submit(item: T) -> Any:
        # The closure keeps Dask from reading a tuple or a string as part of its graph.
        return client.submit(lambda function: function(item), sent, pure=False)

    return in_order(submit, items, _AHEAD * sum(client.nthreads().values()), title)
