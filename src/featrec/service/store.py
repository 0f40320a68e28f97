"""Every acknowledged write, in SQLite beside the model.

The store holds state, not a log: erasing a user or retracting a pair deletes their events and leaves a mark. A model
may still hold what was deleted, from the original files or an old export, so marks apply to every model, and the
events made after a mark (`renewed`) are then given back. Any other event goes to the models that lack its receipt.
"""

import hashlib
import json
import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from featrec.data.receipts import COLUMN, receipt
from featrec.errors import FeatrecError, InputError
from featrec.service.changes import Changes, Row

FORMAT = 1
_APPLICATION = int.from_bytes(b"ftrc")
_TABLES = """
CREATE TABLE store (id TEXT NOT NULL, salt BLOB NOT NULL, last INTEGER NOT NULL);
CREATE TABLE events (
    number INTEGER PRIMARY KEY, user TEXT NOT NULL, item TEXT NOT NULL, body TEXT NOT NULL, renewed INTEGER NOT NULL
);
CREATE INDEX events_by_pair ON events (user, item);
CREATE TABLE items (item TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE visibility (item TEXT PRIMARY KEY, hidden INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE retracted (user TEXT, item TEXT, PRIMARY KEY (user, item)) WITHOUT ROWID;
CREATE TABLE erased (digest BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE replies (key BLOB PRIMARY KEY, request BLOB NOT NULL, reply TEXT NOT NULL) WITHOUT ROWID;
"""


class KeyConflict(FeatrecError):
    """An idempotency key came back with another request."""


def store_beside(model: Path) -> Path:
    return model.with_name(f"{model.name}.sqlite")


@contextmanager
def sole_owner(path: Path) -> Iterator[None]:
    """Hold a lock that the system frees however the process ends. It is another file, so that exports can read."""
    path = path.resolve()
    with _named(path):
        lock = sqlite3.connect(path.with_name(f"{path.name}.lock"), timeout=0, check_same_thread=False)
    try:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise InputError(f"another service is using {path}: stop it, or name another --store") from None
        yield
    finally:
        lock.close()


class Store:
    """Use it from one thread at a time."""

    def __init__(self, path: Path) -> None:
        with _named(path):
            path.touch(mode=0o600)  # It holds personal data, and SQLite gives its side files the same mode.
            self._db = sqlite3.connect(path, timeout=1, check_same_thread=False)
            if not self._one("SELECT count(*) FROM sqlite_master"):
                self._create()
            if self._one("PRAGMA application_id") != _APPLICATION:
                raise InputError(f"{path} is not a featrec store: move it away, or name another --store")
            if (found := self._one("PRAGMA user_version")) != FORMAT:
                raise InputError(f"{path} has store format {found}, and this release reads {FORMAT}: upgrade featrec")
            self._db.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON")
            self.id, self._salt = self._db.execute("SELECT id, salt FROM store").fetchone()

    def _create(self) -> None:
        self._db.executescript(
            f"""PRAGMA journal_mode = WAL; BEGIN; {_TABLES}
            INSERT INTO store VALUES ('s{secrets.token_hex(4)}', x'{secrets.token_hex(16)}', 0);
            PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {FORMAT}; COMMIT"""
        )

    def close(self) -> None:
        self._db.close()

    def reply_to(self, key: str, request: str) -> Row | None:
        """What this request was answered the first time, if its key has been seen."""
        found = self._db.execute("SELECT request, reply FROM replies WHERE key = ?", [self._digest(key)]).fetchone()
        if found and found[0] != self._digest(request):
            raise KeyConflict("Idempotency-Key was already used for another request: give each write its own key")
        return dict(json.loads(found[1])) if found else None

    def record(self, changes: Changes, report: Sequence[str], key: str | None, request: str) -> Row:
        """Store the changes and their key in one transaction, and give the reply. They are on disk on return."""
        db = self._db
        reply: Row = {"report": list(report)}
        with db:
            for user in changes.erase:
                db.execute("DELETE FROM events WHERE user = ?", [user])
                db.execute("DELETE FROM retracted WHERE user = ?", [user])
                db.execute("INSERT OR IGNORE INTO erased VALUES (?)", [self._digest(user)])
            db.executemany("DELETE FROM events WHERE user = :user AND item = :item", changes.retract)
            db.executemany("INSERT OR IGNORE INTO retracted VALUES (:user, :item)", changes.retract)
            db.executemany(
                "REPLACE INTO items VALUES (?, ?)", [(row["item"], json.dumps(row)) for row in changes.items]
            )
            db.executemany("REPLACE INTO visibility VALUES (?, TRUE)", zip(changes.hide))
            db.executemany("REPLACE INTO visibility VALUES (?, FALSE)", zip(changes.unhide))
            if changes.events:
                reply["receipts"] = self._append(changes.events)
            if key is not None:
                db.execute(
                    "INSERT INTO replies VALUES (?, ?, ?)", [*map(self._digest, (key, request)), json.dumps(reply)]
                )
        return reply

    def _append(self, events: Sequence[Row]) -> list[str]:
        # Numbers follow the clock, so that a store restored from a backup never gives out one that a model has seen.
        first = max(self._one("SELECT last FROM store") + 1, time.time_ns() // 1000)
        numbers = range(first, first + len(events))
        self._db.executemany(
            """INSERT INTO events VALUES (?1, ?2, ?3, ?4,
                EXISTS (SELECT * FROM erased WHERE digest = ?5)
                OR EXISTS (SELECT * FROM retracted WHERE user = ?2 AND item = ?3))""",
            (
                (number, event["user"], event["item"], json.dumps(event), self._digest(event["user"]))
                for number, event in zip(numbers, events, strict=True)
            ),
        )
        self._db.execute("UPDATE store SET last = ?", [numbers[-1]])
        return [receipt(self.id, number) for number in numbers]

    def purge(self) -> bool:
        """Empty the write-ahead log, which still holds deleted rows. False while an export is reading from it."""
        return not self._one("PRAGMA wal_checkpoint(TRUNCATE)")

    def erased_among(self, users: Iterable[str]) -> list[str]:
        """Only a salted digest of an erased id is kept, so it is found by trying each of a model's users."""
        erased = set(self._column("SELECT digest FROM erased"))
        return [user for user in users if self._digest(user) in erased] if erased else []

    def owed(self, users: Iterable[str], receipts: Mapping[str, int]) -> Changes:
        """What brings a model with these users and these highest receipts up to date."""
        events = "SELECT body FROM events WHERE number > ? OR renewed ORDER BY number"
        return Changes(
            erase=self.erased_among(users),
            retract=[{"user": user, "item": item} for user, item in self._db.execute("SELECT * FROM retracted")],
            items=self.items(),
            events=list(map(json.loads, self._column(events, receipts.get(self.id, 0)))),
            hide=list(self._column("SELECT item FROM visibility WHERE hidden")),
            unhide=list(self._column("SELECT item FROM visibility WHERE NOT hidden")),
        )

    def items(self) -> list[Row]:
        return list(map(json.loads, self._column("SELECT body FROM items ORDER BY item")))

    def event_batches(self) -> Iterator[list[Row]]:
        """Every event with its receipt, oldest first, from one snapshot."""
        cursor = self._db.execute("SELECT number, body FROM events ORDER BY number")
        while rows := cursor.fetchmany(50_000):
            yield [json.loads(body) | {COLUMN: receipt(self.id, number)} for number, body in rows]

    def _digest(self, text: str) -> bytes:
        return hashlib.blake2b(text.encode(), digest_size=16, salt=self._salt).digest()

    def _one(self, query: str) -> Any:
        return self._db.execute(query).fetchone()[0]

    def _column(self, query: str, *parameters: object) -> Iterator[Any]:
        return (row[0] for row in self._db.execute(query, parameters))


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise InputError(f"cannot use the store {path} ({error}): name another with --store") from None
