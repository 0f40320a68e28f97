"""Writes show at once, last, and count once."""

import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import polars as pl
import pytest

import featrec
from featrec.errors import InputError
from featrec.service.export import stored
from featrec.service.live import going_live
from featrec.service.store import Store, store_beside


def test_writes_show_in_the_next_reply_and_after_a_restart(start):
    service = start()
    service.call("/items", items=[{"item": "n1", "title": "New", "features": ["scifi", "space"]}])
    service.call("/items", items=[{"item": "s3", "features": ["romance", "paris"]}])
    service.tell("eve r1", "eve n1")
    service.call("/retract", pairs=[{"user": "eve", "item": "New"}])
    service.call("/hide", items=["r2", "r3"])
    service.call("/unhide", items=["r3"])
    for restarted in (False, True):
        service = start() if restarted else service
        assert service.call("/recommend", user="ann")[0]["title"] == "New"
        assert service.items(user="eve") == ["r3", "s3", "n1", "s1", "s2"]
        assert service.items("/hidden") == ["r2"]


def test_an_item_can_come_with_the_catalogues_own_columns(model, start, shop_events):
    catalogue = {"item": ["s1", "s2", "s3", "r1", "r2", "r3"], "genres": ["scifi|space"] * 3 + ["romance|paris"] * 3}
    featrec.fit(featrec.Dataset(shop_events, catalogue), "content").save(model)
    items = [
        {"item": "n1", "genres": "scifi|space"},
        {"item": "n2", "Genres": ["paris"]},
        {"item": "n3", "features": ["genres=space"]},
    ]
    service = start()
    for item in items:
        service.call("/items", items=[item])
    service = start()
    found = [{row["feature"] for row in service.call("/item_features", item=item["item"])} for item in items]
    assert found == [{"genres=scifi", "genres=space"}, {"genres=paris"}, {"genres=space"}]


def test_a_bare_value_is_stored_by_its_full_name_for_the_next_fit(model, start, shop_events):
    featrec.fit(featrec.Dataset(shop_events, {"item": ["s1", "r1"], "genres": ["scifi", "paris"]}), "content").save(
        model
    )
    start().call("/items", items=[{"item": "n1", "features": ["SciFi"]}])
    assert stored(model, None)[1]["feature"].to_list() == ["genres=scifi"]


def test_a_retried_write_counts_once_even_at_the_same_time_or_after_a_restart(start, model):
    def send(client, item="r1"):
        return client.post(
            "/events", json={"events": [{"user": "ann", "item": item}]}, headers={"idempotency-key": "k"}
        )

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(send, [start()] * 4))
    service = start()
    assert len({reply.text for reply in [*replies, send(service)]}) == 1
    assert send(service, "r2").status_code == 409
    assert stored(model)[0]["item"].to_list() == ["r1"]


def test_a_write_that_the_library_refuses_leaves_nothing_behind(start, model, shop_events, shop_features):
    data = featrec.Dataset(shop_events.with_columns(event=pl.lit("view")), shop_features, event_weights={"view": 1})
    featrec.fit(data, "content").save(model)
    events = [{"user": "eve", "item": "s1", "event": "view"}, {"user": "eve", "item": "s2", "event": "veiw"}]
    response = start().post("/events", json={"events": events}, headers={"idempotency-key": "k"})
    assert (response.status_code, "veiw" in response.text) == (422, True)
    service = start()
    assert service.get("/health").json()["users"] == 4
    assert service.post("/events", json={"events": events[:1]}, headers={"idempotency-key": "k"}).status_code == 200


def test_a_write_that_cannot_be_stored_is_neither_acknowledged_nor_served(service, model):
    with closing(sqlite3.connect(store_beside(model))) as other:
        other.execute("BEGIN IMMEDIATE")
        assert service.post("/hide", json={"items": ["s3"]}).status_code == 503
        assert service.get("/health").json()["status"] == "degraded"
    assert service.items(user="ann")[0] == "s3"
    service.call("/hide", items=["s3"])
    assert service.get("/health").json()["status"] == "ok"


def test_an_erased_user_is_left_in_no_file(model, start, shop_events, shop_features):
    name, tag = "someone-to-forget", "words-of-their-own"
    events = shop_events.with_columns(shop_events["user"].replace("cy", name))
    featrec.fit(featrec.Dataset(events, shop_features), "content").save(model)
    service = start()
    sent = {"json": {"events": [{"user": name, "item": "r1", "tag": tag}]}, "headers": {"idempotency-key": name}}
    service.post("/events", **sent)
    service.call("/retract", pairs=[{"user": name, "item": "s1"}])

    def holding():
        return {
            path.name for path in model.parent.iterdir() for text in (name, tag) if text.encode() in path.read_bytes()
        }

    assert holding() == {"shop.featrec", "shop.featrec.sqlite-wal"}
    service.call("/erase", users=[name])
    assert service.post("/events", **sent).status_code == 200  # A late retry must not bring them back.
    service.live.tend().result()
    assert holding() == set()
    assert service.call("/search_users", text=name) == service.call("/search_features", text=tag) == []
    assert featrec.load(model).users.to_list() == ["ann", "bob", "di"]


def test_one_service_owns_a_store(service, model):
    with pytest.raises(InputError, match="another service"), going_live(model):
        pass


def test_a_newer_or_foreign_store_is_refused_and_left_alone(tmp_path):
    newer, foreign, text = (tmp_path / name for name in ("newer", "foreign", "text"))
    Store(newer).close()
    for path, statement in ((newer, "PRAGMA user_version = 99"), (foreign, "CREATE TABLE other (x)")):
        with closing(sqlite3.connect(path)) as db:
            db.execute(statement)
    text.write_text("user,item\n" * 100)
    for path, message in ((newer, "format 99"), (foreign, "not a featrec store"), (text, "not a database")):
        before = path.read_bytes()
        with pytest.raises(InputError, match=message):
            Store(path)
        assert path.read_bytes() == before


def test_acknowledged_writes_survive_a_kill(model, start):
    command = [sys.executable, "-m", "featrec", "serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(word for line in process.stderr for word in line.split() if word.startswith("http://"))
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                for number in range(10):
                    client.post("/events", json={"events": [{"user": f"u{number}", "item": "s1"}]}).raise_for_status()
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    assert start().get("/health").json()["users"] == 14
