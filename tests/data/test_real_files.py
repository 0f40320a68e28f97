"""Public data sets as they are distributed load with no options. The counts are those in their own documentation."""

from featrec.data import Dataset


def features_of(data, title):
    item = data.titles.index_of(title)
    return set(data.vocabulary.take(data.interactions.features.span(item, item + 1).indices))


def test_movielens(shared):
    data = Dataset(*(shared / "data/ml-latest-small" / name for name in ("ratings.csv", "movies.csv", "tags.csv")))
    assert (len(data.users), len(data.items), len(data.events)) == (610, 9742, 100_836)
    assert features_of(data, "Toy Story (1995)") >= {"genres=Animation", "decade=1990s", "Pixar"}


def test_lastfm_with_names(shared):
    folder = shared / "data/hetrec2011-lastfm-2k"
    tagged = folder / "user_taggedartists.dat"
    data = Dataset(tagged, tags=tagged, names=[folder / "tags.dat", folder / "artists.dat"])
    assert data.events["weight"].sum() == len(data.events) == 71_064
    assert "electronic" in features_of(data, "Björk")
    assert '"Weird Al" Yankovic' in data.titles
    assert data.vocabulary.find_one("español") >= 0


def test_aspect_ratings(shared):
    hotels, restaurants = (
        Dataset(shared / "data/tripadvisor/TA5_rating.inter"),
        Dataset(shared / "data/opentable/opentable.csv"),
    )
    assert len(hotels.vocabulary) == 7 and hotels.interactions.histories.tags.data.min() == 1
    assert restaurants.vocabulary.text.to_list() == ["ambience", "food", "service", "value"]
    assert len(restaurants.events) == 6366


def test_anime(shared):
    data = Dataset(shared / "data/anime/anime_ratings.dat", shared / "data/anime/anime_info.dat")
    assert len(data.events) == 419_943
    assert features_of(data, "Kimi no Na wa.") >= {"genre=Romance", "type=Movie", "episodes=1"}


def test_a_messy_catalogue(shared):
    data = Dataset({"user": [1], "item": [1]}, shared / "data/goodbooks-10k/books.csv")
    assert "authors=Mary GrandPré" in features_of(data, "Harry Potter and the Sorcerer's Stone (Harry Potter, #1)")
    assert not {"isbn", "isbn13", "work_id", "image_url", "original_title"} & set(data.field_names)
