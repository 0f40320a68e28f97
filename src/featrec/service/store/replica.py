"""A model with the store's entries applied. A live write, another process's and a restart all take this one path."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from featrec.data import Resolved, posted, receipts
from featrec.recommender import Recommender
from featrec.service.store.descriptions import standing
from featrec.service.store.events import event_rows, in_rounds, lacking
from featrec.service.store.ledger import Entry, Kind, Ledger, Row, Store, bodies

Entries = defaultdict[Kind, list[Entry]]


@dataclass(frozen=True)
class Replica:
    model: Recommender
    """As its file has it."""
    fitted_at: int
    """When its catalogue was read, in epoch microseconds."""
    recommender: Recommender
    cursor: int
    """It has the entries up to this number."""
    events: int = 0
    """How many stored events the file lacked when it was loaded."""
    erasures: object = None
    """Another object whenever there may be more erased users on the disk."""

    @classmethod
    def of(cls, model: Recommender, written_at: int, ledger: Ledger) -> tuple[Replica, dict[int, Row | None]]:
        """The model with all that it lacks, and what it shows to be outdated, for `Ledger.rewrite`."""
        fitted, last = fitted_at(model, written_at), ledger.last
        entries, cursor = not_received(model, ledger.since(), ledger.store)
        cursor = max(cursor, last)
        outdated: dict[int, Row | None] = {}
        for kind in posted.KINDS:
            entries[kind] = standing(model, fitted, kind, entries, outdated)
        rec = marked(model, entries, ledger.store)
        entries["event"] = lacking(rec, entries["event"])
        return cls(model, fitted, _added(rec, entries), cursor, len(entries["event"]), object()), outdated

    def following(self, ledger: Ledger, erased: Sequence[str] | None = None) -> Replica:
        """With the entries after the cursor. `erased` saves looking for those users, if the caller knows them all."""
        if ledger.last == self.cursor:
            return self
        entries = by_kind(ledger.since(self.cursor))
        # A store that was restored from a backup has less than this, and a merge cannot be taken back.
        if ledger.last < self.cursor or any(body.get("merged") for body in bodies(entries["erase"])):
            return Replica.of(self.model, self.fitted_at, ledger)[0]
        cursor = max([ledger.last, *(each[-1].number for each in entries.values() if each)])
        rec = marked(self.recommender, entries, ledger.store, erased)
        # An event that was dated on arrival cannot be in a file that was loaded before.
        if dated := [event for event in entries["event"] if event.repeat is not None]:
            held = set(dated).difference(lacking(rec, dated))
            entries["event"] = [event for event in entries["event"] if event not in held]
        erasures = object() if entries["erase"] else self.erasures
        return replace(self, recommender=_added(rec, entries), cursor=cursor, erasures=erasures)


def fitted_at(model: Recommender, written_at: int) -> int:
    """When the fit read its files, if it has noted that, and otherwise when the model was written."""
    return int(model.meta.get("fitted_at", written_at))


def marks_in(ledger: Ledger) -> Entries:
    return by_kind(ledger.since(0, "erase", "retract", "visibility"))


def marked(rec: Recommender, entries: Entries, store: Store, erased: Sequence[str] | None = None) -> Recommender:
    """Without what was erased, retracted or hidden. Any stored event of those users and pairs came afterwards."""
    if entries["erase"]:
        rec = rec.erase(erased or erased_among(rec, {entry.owner for entry in entries["erase"]}, store))
    if entries["retract"]:
        rec = rec.update(retract=Resolved((body["user"], body["item"]) for body in bodies(entries["retract"])))
    visibility = bodies(entries["visibility"])
    for change, hidden in ((Recommender.hide, True), (Recommender.unhide, False)):
        if items := Resolved(body["item"] for body in visibility if body["hidden"] == hidden):
            rec = change(rec, items)
    return rec


def erased_among(rec: Recommender, digests: Collection[bytes], store: Store) -> list[str]:
    """Only a digest of an erased id is kept, so it is found by trying each of a model's users."""
    return [user for user in rec.people if store.digest(user) in digests]


def _added(rec: Recommender, entries: Entries) -> Recommender:
    described = {
        name: Resolved(posted.joined(post["change"] for post in bodies(entries[kind])))
        for name, kind in zip(("features", "user_features"), posted.KINDS, strict=True)
        if entries[kind]
    }
    if described:
        rec = rec.update(**described)
    for events in in_rounds(entries["event"], dated=rec.schema.newest is not None):
        rec = rec.update(events=event_rows(events, rec.schema))
    return rec.merge({body["visitor"]: body["into"] for body in bodies(entries["merge"])}) if entries["merge"] else rec


def by_kind(entries: Iterable[Entry]) -> Entries:
    found: Entries = defaultdict(list)
    for entry in entries:
        found[entry.kind].append(entry)
    return found


def not_received(model: Recommender, entries: Iterator[Entry], store: Store) -> tuple[Entries, int]:
    """All but the events whose receipts the model has, and the last number read.

    An event that follows a mark on its user or its pair is owed anyway, since the mark takes it out of the model.
    """
    received, owed, last = receipts.Received.of(model.meta, store.id), by_kind([]), 0
    removed: set[bytes] = set()
    repeats: defaultdict[tuple[bytes, bytes, int], list[int]] = defaultdict(list)
    while batch := list(islice(entries, 10_000)):
        last = batch[-1].number
        for entry, held in zip(batch, received.has([entry.number for entry in batch]).tolist(), strict=True):
            if entry.kind in ("erase", "retract"):
                removed.add(entry.owner if entry.kind == "erase" else entry.owner + entry.part)
            if not (held and entry.kind == "event") or entry.owner in removed or entry.owner + entry.part in removed:
                owed[entry.kind].append(entry)
            elif entry.repeat:
                repeats[entry.owner, entry.part, entry.time].append(entry.repeat)
    # Among identical events, those that the model has by receipt count as the first.
    for at, event in enumerate(owed["event"] if repeats else ()):
        if event.repeat is not None and (later := repeats.get((event.owner, event.part, event.time))):
            owed["event"][at] = event._replace(repeat=event.repeat + sum(each > event.repeat for each in later))
    return owed, last
