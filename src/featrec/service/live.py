"""The recommender being served: the model file, plus whatever the store holds that the file does not."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from shutil import copymode

from featrec.data import id_texts
from featrec.errors import FeatrecError, InputError
from featrec.recommender import Recommender, load
from featrec.service.changes import Row
from featrec.service.store import Store, sole_owner, store_beside
from featrec.service.writes import Write

_SECONDS_BETWEEN_LOOKS = 1.0
_log = logging.getLogger("featrec.service")


class Unavailable(FeatrecError):
    """A write could not be stored, and may be tried again."""


class Live:
    """Readers take `recommender`, which is immutable, with no lock. Only the writer's thread replaces it or uses the
    store, and only the keeper's thread uses the model file, so that loading a model holds up no request.
    """

    recommender: Recommender
    size: int
    """How many items it had when it was loaded."""
    loaded: float
    version: int
    """Grows just after `recommender` is replaced, and before the change is acknowledged."""

    def __init__(self, path: Path, store: Store) -> None:
        self.problems: dict[str, str] = {}
        self._path, self._store = path, store
        self._writer, self._keeper = ThreadPoolExecutor(1, "featrec-writer"), ThreadPoolExecutor(1, "featrec-keeper")
        self._erasing = threading.Event()
        self._counted: tuple[int, Row] = (-1, {})
        self.version = 0
        self._swap()

    def close(self) -> None:
        self._keeper.shutdown()
        self._writer.shutdown()

    def health(self) -> Row:
        version, rec, problems = self.version, self.recommender, list(self.problems.values())
        if self._counted[0] != version:
            self._counted = version, {"users": len(rec.users), "items": len(rec.items), "hidden": len(rec.hidden)}
        return {
            "status": "degraded" if problems else "ok",
            "model": rec.model.name,
            "loaded": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.loaded)),
            "replayed": self._replayed,
            **self._counted[1],
            "problems": problems,
        }

    def write(self, write: Write, key: str | None = None) -> Future[Row]:
        """Done when the write is on disk and shows in `recommender`."""
        return self._writer.submit(self._write, write, key)

    def reload(self) -> Future[None]:
        return self._keeper.submit(self._reload)

    def tend(self) -> Future[None]:
        """Swap in the model file if it has changed, and clear erased users from the disk."""
        return self._keeper.submit(self._tend)

    def _write(self, write: Write, key: str | None) -> Row:
        request = f"{type(write).__name__} {write.model_dump_json()}"
        try:
            if key is not None and (reply := self._store.reply_to(key, request)) is not None:
                return reply
            changes = write.changes(self.recommender)
            changed = changes.applied_to(self.recommender)  # First, so that only what can be replayed is stored.
            # A reply is kept for retries, and the later lines about events may quote a user's own tags.
            reply = self._store.record(changes, changed.report[: 1 if changes.events else None], key, request)
            self._publish(changed)
            if changes.erase:
                self._erasing.set()
                self._store.purge()
        except sqlite3.OperationalError as error:
            self.problems["store"] = f"the store cannot be written: {error}"
            raise Unavailable(self.problems["store"]) from error
        self.problems.pop("store", None)
        return reply

    def _publish(self, recommender: Recommender) -> None:
        self.recommender = recommender
        self.version += 1

    def _swap(self) -> None:
        self._seen = _identity(self._path)
        model = load(self._path, verify=True)
        _warm(model)
        self._writer.submit(self._catch_up, model).result()

    def _catch_up(self, model: Recommender) -> None:
        owed = self._store.owed(id_texts(model.users), model.meta.get("receipts", {}))
        try:
            current = owed.applied_to(model)
        except InputError as error:
            raise InputError(f"{self._path} cannot take the stored writes: {error}") from error
        self.size, self.loaded, self._replayed = max(len(current.items), 1), time.time(), len(owed.events)
        self._publish(current)
        if owed.erase:
            self._erasing.set()

    def _reload(self) -> None:
        with self._reporting("model", "the old model is still served"):
            self._swap()

    def _tend(self) -> None:
        if _identity(self._path) != self._seen:
            self._reload()
        if self._erasing.is_set() and "model" not in self.problems:
            self._erasing.clear()
            with self._reporting("erasure", "erased users are still in the model file"):
                self._erase_from_file()
            if not self._writer.submit(self._store.purge).result():
                self._erasing.set()

    def _erase_from_file(self) -> None:
        """The file loses the users and gains nothing: stored writes stay in the store."""
        model = load(self._path)
        if not (users := self._writer.submit(self._store.erased_among, id_texts(model.users)).result()):
            return
        target = self._path.resolve()
        draft = target.with_name(f".{target.name}.erasing")
        try:
            draft.touch(0o600)
            model.erase(users).save(draft)
            copymode(target, draft)
            if _identity(self._path) == self._seen:  # Or a newer model came meanwhile, and must not be overwritten.
                self._seen = _identity(draft)
                draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    @contextmanager
    def _reporting(self, topic: str, consequence: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.problems[topic] = f"{consequence}: {error}"
            _log.warning("%s", self.problems[topic], exc_info=not isinstance(error, FeatrecError | OSError))
            raise
        self.problems.pop(topic, None)


@contextmanager
def going_live(model: Path, store: Path | None = None) -> Iterator[Live]:
    """Own the store, load the model and watch its file."""
    if not model.is_file():
        raise InputError(f"there is no model file {model}; make one with featrec fit")
    store = store or store_beside(model)
    with sole_owner(store), closing(Store(store)) as opened, closing(Live(model, opened)) as live:
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(_SECONDS_BETWEEN_LOOKS):
                live.tend().exception()  # Any failure is already among the problems.

        watcher = threading.Thread(target=watch, name="featrec-watcher")
        watcher.start()
        try:
            yield live
        finally:
            stop.set()
            watcher.join()
            live.tend().exception()


def _identity(path: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _warm(rec: Recommender) -> None:
    """Load or compile the kernels now, so that no request waits for them. The results are dropped."""
    users, items = rec.users.head(2).to_list(), rec.items.head(1).to_list()
    if users and items:
        pair = {"user": users[:1], "item": items}
        for each in (rec, rec.update(events=pair), rec.update(events=pair | {"item": ["a new item"]})):
            each.recommend(users, reasons=True)
            each.recommend(users[0])
            each.explain(users[0], items[0])
            each.predict(pair)
