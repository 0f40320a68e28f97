import polars as pl

from featrec import example


def test_the_example_is_the_same_every_time(tmp_path):
    first, second = example.write(tmp_path / "a"), example.write(tmp_path / "b")
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]


def test_it_has_new_films_and_tags_only_on_rated_ones(tmp_path):
    ratings, movies, tags = map(pl.read_csv, example.write(tmp_path))
    assert set(movies["item"]) - set(ratings["item"]) == set(range(89, 97))
    assert tags.join(ratings, on=["user", "item"], how="anti").is_empty()
