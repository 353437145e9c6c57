"""Join or start a Ray cluster, and spread work over it."""

import atexit
import logging
import os
import pickle
import secrets
import site
import tempfile
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import ray
import ray.data
from ray import cloudpickle
from ray._private import ray_constants

from likewise import progress
from likewise.errors import InputError, WorkError
from likewise.remarks import collecting, remark

LOCAL, LOOPBACK = "local", ("localhost", "127.0.0.1", "[::1]")
HOME_VARIABLES, OWN_HOME = ("HOME", "USERPROFILE"), "LIKEWISE_OWN_HOME"
MOST_THREADS = 8  # of a worker without a GPU; each worker holds its own copy of the models
ATTEMPTS = 4  # at a part whose worker dies; Ray would try without end
KEPT_DYING = (
    "It kept dying, most likely for lack of memory. Choose smaller models, give its machine more memory, or run "
    "without --ray."
)


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the program has already made is used, and left open."""
    if ray.is_initialized():
        yield
        return
    progress.say("Starting Ray on this machine." if address == LOCAL else f"Joining Ray at {address}.")
    try:
        _start() if address == LOCAL else _join(address)
        yield
    finally:
        ray.shutdown()


def _join(address: str) -> None:
    try:
        _init(address, {}, on_loopback=address.rpartition(":")[0] in LOOPBACK)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(
            f"Cannot join a Ray cluster at {address!r}: {str(error).rstrip('.')}. "
            "Give HOST:PORT, or no address for a cluster on this machine alone."
        ) from error


@cache
def _home() -> tempfile.TemporaryDirectory[str]:
    """Even with usage reports off, Ray asks cloud metadata addresses where it runs, unless its home has this file."""
    home, token = tempfile.TemporaryDirectory(), Path(".ray", "auth_token")
    Path(home.name, "ray_bootstrap_config.yaml").write_bytes(b"{}")
    (home.name / token).parent.mkdir(mode=0o700)
    (home.name / token).touch(mode=0o600)
    own = Path.home() / token  # this process may have loaded it already
    (home.name / token).write_bytes(own.read_bytes() if own.exists() else secrets.token_hex(32).encode())
    atexit.register(home.cleanup)
    return home


def quiet_variables() -> dict[str, str]:
    """For a cluster that is on loopback, and silent toward the outside.

    Ray gets a home of its own, and the workers get the user's back.
    """
    return dict.fromkeys(HOME_VARIABLES, _home().name) | {
        OWN_HOME: str(Path.home()),
        "PYTHONUSERBASE": site.getuserbase(),
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "none",  # no URL; a head from `ray start` would still report that reports are off
    }


def _start() -> None:
    _init(LOCAL, quiet_variables(), on_loopback=True, include_dashboard=False)


def _init(address: str, variables: dict[str, str], *, on_loopback: bool, **settings: Any) -> None:
    """Unless held to loopback, Ray swaps a loopback address for the one by which this machine reaches the internet."""
    before, open_to_network = dict(os.environ), ray_constants.ENABLE_RAY_CLUSTER
    os.environ.update({"RAY_BACKEND_LOG_LEVEL": "fatal"} | before | variables)
    ray_constants.ENABLE_RAY_CLUSTER = open_to_network and not on_loopback
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **settings)
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = open_to_network
        os.environ.clear()
        os.environ.update(before)


def seats(use_gpus: bool) -> tuple[int, dict[str, float]]:
    """How many workers fit, and what each one reserves: a GPU, or else a part of a machine's cores."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    if not nodes:
        raise InputError("No machine of this Ray cluster offers a CPU. Start its workers first.")
    if use_gpus and (gpus := [node for node in nodes if node.get("GPU")]):
        cores = max(1, min(node["CPU"] // node["GPU"] for node in gpus))
        return int(sum(node["GPU"] for node in gpus)), {"num_gpus": 1, "num_cpus": cores}
    cores = min(MOST_THREADS, max(1, min(node["CPU"] for node in nodes) // 2))
    return int(sum(node["CPU"] // cores for node in nodes)), {"num_cpus": cores}


def spread(
    work: Callable[[Any], Any], parts: Sequence[Any], workers: int, each: dict[str, float]
) -> Generator[Any, None, None]:
    """`work` on every part, in order. Ray gives a lost worker's parts to another. Workers' remarks are made here."""
    context = ray.data.DataContext.get_current().copy()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = context.print_on_execution_start = False
    logger, level = logging.getLogger("ray.data"), logging.getLogger("ray.data").level
    logger.setLevel(logging.CRITICAL)
    attempts = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(_Attempts).remote(ATTEMPTS)
    try:
        with ray.data.DataContext.current(context):
            rows = [{"number": number, "part": pickle.dumps(part)} for number, part in enumerate(parts)]
            todo = ray.data.from_items(rows, override_num_blocks=len(parts))
            done = todo.map(
                _Worker,
                fn_constructor_args=[[ray.put(cloudpickle.dumps(work))], attempts],
                compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers, initial_size=workers),
                **each,  # type: ignore[arg-type]
            )
            for row in done.iter_rows():
                result, remarks, failure = pickle.loads(row["done"])
                for text in remarks:
                    remark(text)
                if failure:
                    raise WorkError(f"{failure} Nothing was written.")
                yield result
    except ray.exceptions.RayError as error:
        raise WorkError(f"{_explained(error)} Nothing was written.") from error
    finally:
        logger.setLevel(level)
        ray.kill(attempts)  # type: ignore[arg-type]


def _explained(error: Exception) -> str:
    if isinstance(error, InputError | WorkError):
        return f"A Ray worker failed: {error}"
    cause = str(getattr(error, "cause", error)).strip().rpartition("\n")[2] or type(error).__name__
    return (
        f"A Ray worker failed: {cause.rstrip('.')}. Every worker needs this version of likewise, the models, and "
        "the table under the same path."
    )


class _Attempts:
    """Counts how often each part was begun. It is a process of its own, and so outlives the workers."""

    def __init__(self, most: int) -> None:
        self.most, self.begun = most, Counter[int]()

    def may_begin(self, number: int) -> bool:
        self.begun[number] += 1
        return self.begun[number] <= self.most


class _Worker:
    def __init__(self, stored: list[Any], attempts: Any) -> None:
        self.stored, self.attempts, self.work = stored[0], attempts, None
        if home := os.environ.get(OWN_HOME):
            os.environ.update(dict.fromkeys(HOME_VARIABLES, home))

    def __call__(self, row: dict[str, Any]) -> dict[str, bytes]:
        """A failure is sent back in words, since Ray hides the cause of an error that is raised here."""
        result, failure = None, ""
        with collecting([]) as remarks:
            try:
                if not ray.get(self.attempts.may_begin.remote(int(row["number"]))):
                    raise WorkError(KEPT_DYING)
                # Not while starting: Ray would retry a failure there without end.
                self.work = self.work or pickle.loads(ray.get(self.stored))
                result = self.work(pickle.loads(row["part"]))
            except Exception as error:
                failure = _explained(error)
        return {"done": pickle.dumps((result, remarks, failure))}
