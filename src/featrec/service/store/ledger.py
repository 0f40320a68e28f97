"""Every acknowledged write, as a compacted log of numbered entries.

An entry replaces the earlier ones that it outdates: erasing a user or retracting a pair deletes their events and leaves
a mark. So the whole log brings any model up to date, and its tail brings one process up to date with the others.
Writers take turns, by locking the store's one head row, so entries become visible in the order of their numbers.
"""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from featrec.errors import FeatrecError
from featrec.service.store.database import ENTRIES, HEAD, IS_MERGE, REPLIES, Database, Unavailable

Row = dict[str, Any]
Kind = Literal["event", "retract", "erase", "merge", "user", "item", "visibility"]

_AT_ONCE = 10_000
_E = ENTRIES.c
_OWNED = ENTRIES.delete().where(_E.owner == sa.bindparam("who"))
_PART = _OWNED.where(_E.part == sa.bindparam("what"))
_OUTDATED: dict[Kind, sa.Delete] = {
    "erase": _OWNED.where(_E.kind != "item", _E.kind != "visibility"),  # An item may have a user's id.
    "retract": _PART.where((_E.kind == "event") | (_E.kind == "retract")),
    "merge": _OWNED.where(_E.kind == "merge"),
    "user": _PART.where(_E.kind == "user"),
    "item": _PART.where(_E.kind == "item"),
    "visibility": _PART.where(_E.kind == "visibility"),
}
_SINCE = ENTRIES.select().where(_E.number > sa.bindparam("number")).order_by(_E.number)
_MERGES_OF, _MERGES_INTO = (
    sa.select(_E.body).where(IS_MERGE, side.in_(sa.bindparam("users", expanding=True))) for side in (_E.owner, _E.part)
)
_HEAD = HEAD.select()


class KeyConflict(FeatrecError):
    """An idempotency key came back with another request."""


class Draft(NamedTuple):
    """An entry to be."""

    kind: Kind
    owner: str | bytes
    """The user, or else the item."""
    part: str
    """The item of a pair, the field of a description, or the user that a visitor joins."""
    body: Row
    time: int | None = None
    """In epoch microseconds, for an event that came with its time."""


class Entry(NamedTuple):
    """The owner and the part are salted digests: they are short enough to index, and all that an erased id leaves."""

    number: int
    kind: Kind
    owner: bytes
    part: bytes
    time: int
    repeat: int | None
    """For an event that came with its time: how many earlier ones have the same user, item and time."""
    body: str


def bodies(entries: Sequence[Entry]) -> list[Row]:
    return list(json.loads(f"[{','.join(entry.body for entry in entries)}]"))


def wall_clock() -> int:
    return time.time_ns() // 1000


class Store:
    """Threads may share it, and any number of processes may open the same one."""

    def __init__(self, database: Database, db: sa.Connection) -> None:
        self.database, head = database, db.execute(_HEAD).one()
        self.id: str = head.id
        self._salt = bytes(head.salt)
        # Numbers leap to the clock at each start, so that a store restored from a backup gives out none twice.
        self._least = wall_clock()

    def digest(self, text: str | bytes) -> bytes:
        """Bytes are a digest already."""
        if isinstance(text, bytes):
            return text
        return hashlib.blake2b(text.encode(), digest_size=16, salt=self._salt).digest()

    @contextmanager
    def reading(self) -> Iterator[Ledger]:
        try:
            with self.database.connected() as db:
                yield Ledger(self, db)
        except Unavailable:
            self._least = wall_clock()
            raise

    @contextmanager
    def writing(self) -> Iterator[Ledger]:
        """All or nothing, with no other writer meanwhile. It is on disk when the block ends."""
        with self.reading() as ledger:
            self.database.lock(ledger.db)
            ledger.next = max(ledger.last + 1, self._least)
            yield ledger

    def scrub(self) -> None:
        """Clear the disk of what erasures have deleted, unless that has been done."""
        with self.reading() as ledger:
            marks = sa.select(sa.func.max(_E.number)).where(_E.number > ledger.head.scrubbed, _E.kind == "erase")
            newest = ledger.db.execute(marks).scalar()
        if newest is not None:
            self.database.scrub()
            with self.writing() as ledger:
                ledger.note(scrubbed=newest)


class Ledger:
    """The store, within one transaction."""

    next: int

    def __init__(self, store: Store, db: sa.Connection) -> None:
        self.store, self.db = store, db

    @cached_property
    def head(self) -> Any:
        head = self.db.execute(_HEAD).one()
        if head.moved is not None:
            raise self.store.database.fault(f"it has moved to {head.moved}; give that as --store, and delete this one")
        if head.id != self.store.id:
            raise self.store.database.fault("another store has taken its place; start the service again")
        return head

    @cached_property
    def last(self) -> int:
        return int(self.head.last)

    def note(self, **head: Any) -> None:
        self.db.execute(HEAD.update(), head)

    def archives(self) -> list[str]:
        """The exports that still exist, of those whose events were pruned. They may be the only copy."""
        return [path for path in json.loads(self.head.archives) if Path(path).exists()]

    def since(self, number: int = 0, *kinds: Kind) -> Iterator[Entry]:
        """The later entries, in order, from one snapshot."""
        query = _SINCE.where(_E.kind.in_(kinds)) if kinds else _SINCE
        options = {} if number else {"yield_per": _AT_ONCE}
        return map(Entry._make, self.db.execute(query, {"number": number}, execution_options=options))

    def append(self, drafts: Sequence[Draft]) -> range:
        """The drafts' numbers. Events with no time are a microsecond apart, which keeps their order."""
        digest, clock, numbers = self.store.digest, count(wall_clock()), range(self.next, self.next + len(drafts))
        rows: list[Row] = [
            {
                "number": number,
                "kind": draft.kind,
                "owner": digest(draft.owner),
                "part": digest(draft.part),
                "time": next(clock) if draft.time is None else draft.time,
                "repeat": None,
                "body": json.dumps(draft.body, separators=(",", ":")),
            }
            for number, draft in zip(numbers, drafts, strict=True)
        ]
        self._count_repeats([row for row, draft in zip(rows, drafts, strict=True) if draft.time is not None])
        for kind in {draft.kind for draft in drafts} & _OUTDATED.keys():
            outdated = [{"who": row["owner"], "what": row["part"]} for row in rows if row["kind"] == kind]
            self.db.execute(_OUTDATED[kind], outdated)
        if rows:
            self.db.execute(ENTRIES.insert(), rows)
            self.last, self.next = numbers[-1], numbers.stop
            self.note(last=self.last)
        return numbers

    def _count_repeats(self, events: list[Row]) -> None:
        if not events:
            return
        same = [_E[name].in_({row[name] for row in events}) for name in ("owner", "time")]
        stored = self.db.execute(sa.select(_E.owner, _E.part, _E.time).where(_E.kind == "event", *same))
        seen = Counter(map(tuple, stored))
        for row in events:
            row["repeat"] = seen[key := (row["owner"], row["part"], row["time"])]
            seen[key] += 1

    def merges(self, users: Iterable[str | bytes], side: Literal["visitor", "into"]) -> dict[str, str]:
        """Each visitor and the user that they have joined, for the merges that have one of these on that side."""
        query = _MERGES_OF if side == "visitor" else _MERGES_INTO
        found = self.db.execute(query, {"users": list(map(self.store.digest, set(users)))}).scalars()
        return {body["visitor"]: body["into"] for body in map(json.loads, found)}

    def rewrite(self, bodies: Mapping[int, Row | None]) -> None:
        """Give entries new bodies for later replays, or delete them with None. Other processes do not hear of it."""
        which = _E.number == sa.bindparam("which")
        if changed := [{"which": number, "body": json.dumps(body)} for number, body in bodies.items() if body]:
            self.db.execute(ENTRIES.update().where(which), changed)
        if gone := [{"which": number} for number, body in bodies.items() if body is None]:
            self.db.execute(ENTRIES.delete().where(which), gone)

    def reply_to(self, key: str, request: str) -> Row | None:
        """What this request was answered the first time, if its key has been seen."""
        found = self.db.execute(REPLIES.select().where(REPLIES.c.key == self.store.digest(key))).first()
        if found and found.request not in (None, self.store.digest(request)):
            raise KeyConflict("Idempotency-Key was already used for another request: give each write its own key")
        return dict(json.loads(found.reply)) if found else None

    def keep_reply(self, key: str, request: str, reply: Row) -> None:
        digests = {"key": self.store.digest(key), "request": self.store.digest(request)}
        self.db.execute(REPLIES.insert(), digests | {"time": wall_clock(), "reply": json.dumps(reply)})
