"""Users' attributes, from the fit through updates and visits to erasure."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import featrec
from featrec.models.base import Head

PEOPLE = {
    "user": ["ann", "bob", "cy", "di", "eve"],
    "country": ["Xanadu", "FR", "DE", "FR", "DE"],
    "age": [20, 61, 23, 65, 21],
}


@pytest.fixture(scope="module")
def rec(shop_events, shop_features):
    return featrec.fit(featrec.Dataset(shop_events, shop_features, user_features=PEOPLE), "content")


@pytest.fixture
def seen(rec, monkeypatch):
    """Calls what it is given, and says which attributes the model's head got for the one user, and if as fitted."""

    def watch(ask):
        calls, users = [], Head.users

        def spy(head, histories, catalogue, fitted=None, attributes=None):
            calls.append(
                (
                    {*rec._state.user_table.vocabulary.names.take(attributes.indices)},
                    fitted is not None and (fitted >= 0).all(),
                )
            )
            return users(head, histories, catalogue, fitted, attributes)

        with monkeypatch.context() as patch:
            patch.setattr(Head, "users", spy)
            ask()
        return calls[0]

    return watch


def test_someone_with_attributes_alone_is_a_user(rec, seen, tmp_path):
    rec.save(tmp_path / "m.featrec")
    for each in (rec, featrec.load(tmp_path / "m.featrec")):
        assert each.users.to_list() == PEOPLE["user"] and "eve" in each.recommend_all()["user"]
        assert seen(lambda: each.recommend("eve")) == ({"country=DE", "age=up to 21"}, False)  # noqa: B023
    assert seen(lambda: rec.recommend(["bob"])) == ({"country=FR", "age=23 or more"}, True)


def test_an_update_changes_the_columns_that_it_gives_and_adds_users(rec, seen):
    new = rec.update(user_features=[{"user": "bob", "age": 18}, {"user": "fay", "country": "FR", "pet": "cat"}])
    assert new.report[0] == "Updated: 1 new user, 1 corrected user" and "1 attribute never seen" in new.report[1]
    assert seen(lambda: new.recommend("bob")) == ({"country=FR", "age=up to 21"}, False)
    assert seen(lambda: new.predict([("fay", "s1")])) == ({"country=FR"}, False)
    assert_frame_equal(new.recommend("ann"), rec.recommend("ann"), check_exact=True)


def test_a_visitor_brings_attributes_which_go_into_the_fits_bins(rec, seen):
    assert seen(lambda: rec.recommend(attributes=["fr", "age=70"]))[0] == {"country=FR", "age=23 or more"}
    assert seen(lambda: rec.recommend("bob", attributes={"Country": "DE"}))[0] == {"country=DE", "age=23 or more"}
    assert seen(lambda: rec.recommend(attributes=["country=Peru"]))[0] == set()
    with pytest.raises(featrec.InputError, match=r"no attribute 'contry=FR'; did you mean 'country=FR'"):
        rec.recommend(attributes="contry=FR")


def test_a_model_without_attributes_refuses_them(shop):
    with pytest.raises(featrec.InputError, match="fitted without user_features"):
        shop.recommend(attributes="country=FR")


def test_erasure_takes_the_attributes_and_a_value_that_nobody_else_has(rec, tmp_path):
    rec.update(user_features=[{"user": "eve", "motto": "Plugh"}]).erase(["ann", "eve"]).save(tmp_path / "m.featrec")
    data, loaded = (tmp_path / "m.featrec").read_bytes(), featrec.load(tmp_path / "m.featrec")
    assert b"Xanadu" not in data and b"Plugh" not in data and b'"eve"' not in data
    assert loaded.descriptions(users=PEOPLE["user"]) == [
        each | {"values": each["values"] | {"motto": None}} for each in rec.descriptions(users=["bob", "cy", "di"])
    ]


def test_no_reason_names_an_attribute(clubs):
    users = clubs.events["user"].unique().sort()
    people = pl.DataFrame({"user": users, "clan": "secret" + (users.str.slice(1).cast(int) % 4).cast(str)})
    data = featrec.Dataset(clubs.events.drop("rating", "timestamp"), clubs.features, user_features=people)
    rec = featrec.fit(data, factors=8, epochs=3, tune=False)
    lists = [rec.recommend_all(reasons=True), rec.recommend(attributes="clan=secret1", reasons=True)]
    assert all(len(table) and not table["reason"].str.contains("secret|clan").any() for table in lists)
