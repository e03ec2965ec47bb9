"""One process at a time for a piece of work, on a disk or in S3. A killed process blocks nobody."""

import fcntl
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mofkit.runtime.console import say
from mofkit.runtime.storage import Location
from mofkit_data.errors import InputError

SECONDS_BETWEEN_BEATS = 1.0
BEATS_TO_MISS = 10


class _Taken(Exception):
    pass


@contextmanager
def exclusive(lock: Location, work: str) -> Iterator[None]:
    """`work` is named in the refusal that a second process gets."""
    with ExitStack() as held:
        try:
            if lock.is_remote or not _file_lock(Path(lock.path), held):
                held.enter_context(_lease(Location(f"{lock.uri}.claims")))
        except _Taken:
            raise InputError(
                f"{work} is already running in another process; wait for it, or stop it"
            ) from None
        yield


def _file_lock(path: Path, held: ExitStack) -> bool:
    """False on a file system without locks, as some clusters have."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = held.enter_context(path.open("a"))
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise _Taken from None
    except OSError:
        return False
    return True


@contextmanager
def _lease(claims: Location) -> Iterator[None]:
    """Each process keeps rewriting a claim of its own, so no clocks need to agree."""
    name, ended = uuid.uuid4().hex, threading.Event()

    def beat(holding: bool = False) -> None:
        (claims / name).write_json({"holding": holding, "beat": time.monotonic()}, durable=False)

    def hold() -> None:
        while not ended.wait(SECONDS_BETWEEN_BEATS):
            with suppress(OSError):
                beat(holding=True)

    heart = threading.Thread(target=hold, daemon=True)
    try:
        beat()
        for other in claims.names():
            if other != name and not other.startswith("."):
                _outlast(claims / other, other < name, beat)
        heart.start()
        yield
    finally:
        ended.set()
        if heart.is_alive():
            heart.join()
        with suppress(OSError):
            (claims / name).remove()


def _outlast(claim: Location, has_priority: bool, beat: Callable[[], None]) -> None:
    """Returns once the claim is withdrawn or dead. Of two that start at once, one has priority."""
    with suppress(FileNotFoundError):
        last, missed, seen = claim.read_json(), 0, 0
        while missed < BEATS_TO_MISS:
            time.sleep(SECONDS_BETWEEN_BEATS)
            beat()  # A store that holds up the other's beats holds up this count too.
            now = claim.read_json()
            seen += now != last
            # A killed process may have one write still on its way.
            if seen > 1 and now != last and (now["holding"] or has_priority):
                raise _Taken
            last, missed = now, missed + 1 if now == last else 0
            if missed == 3:
                say("Checking that the previous run of this command has ended.")
        claim.remove()
