import shutil
import zipfile
from datetime import datetime

import pytest

from featrec import InputError
from featrec.data import public

BOOKMARKS = {
    "user_taggedbookmarks.dat": "userID\tbookmarkID\ttagID\tday\tmonth\tyear\thour\tminute\tsecond\r\n"
    "8\t1\t1\t8\t11\t2010\t23\t29\t22\r\n8\t1\t2\t9\t11\t2010\t0\t0\t0\r\n9\t2\t3\t1\t1\t2009\t0\t0\t0\r\n"
    "9\t2\t4\t1\t1\t2009\t0\t0\t0\r\n",
    "tags.dat": "id\tvalue\n1\tweb design\n2\tWeb  Design\n3\tcafé\n",
    "bookmarks.dat": 'id\tmd5\ttitle\turl\n1\tab\t"Quoted" page\thttp://a\n2\tcd\tOther\thttp://b\n3\tef\tUnused\thttp://c\n',
}


def write(folder, files):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return folder


def feature_ratings(data):
    interactions = data.interactions
    return interactions.histories.feature_ratings(interactions.features).counts.data.sum()


def test_delicious_keeps_every_tag_id_apart_and_readable(tmp_path):
    folder = write(tmp_path / "d", BOOKMARKS)
    tables = public.read("delicious", folder)
    assert tables.tags["tag"].to_list() == ["web design", "Web  Design #2", "café", "#4"]
    assert tables.events.row(0) == ("8", "1", datetime(2010, 11, 8, 23, 29, 22))
    data = public.load("delicious", folder)
    assert (len(data.events), feature_ratings(data)) == (2, 4)
    assert data.titles.to_list() == ['"Quoted" page', "Other"]


@pytest.mark.parametrize("inner", [".", "d"])
def test_a_zip_reads_like_its_folder(tmp_path, inner):
    folder = write(tmp_path / "d", BOOKMARKS)
    packed = shutil.make_archive(tmp_path / "packed", "zip", folder if inner == "." else tmp_path, inner)
    assert public.read("delicious", packed).tags.equals(public.read("delicious", folder).tags)


def record(index, authors, cites=()):
    references = "".join(f"#%{cited}\r\n" for cited in cites) or "#% \r\n"
    return f"#*Paper {index}\r\n#@{authors}\r\n#t2001\r\n#cNetworks\r\n#index{index}\r\n{references}#!\r\n  \r\n"


def test_writing_or_citing_is_a_rating_for_authors_of_ten_papers(tmp_path):
    papers = [record(0, "A,B", cites=[20, 999, 1]), *(record(n, "A,B" if n < 9 else "A") for n in range(1, 10))]
    papers += [record(20, "C"), record(21, "C", cites=[0])]
    tables = public.read("dblp", write(tmp_path / "d", {"network.txt": "".join(papers)})).named()
    assert sorted(tables["events"].rows()) == sorted(("A", str(item)) for item in [*range(10), 20])
    assert set(tables["features"].filter(item="0")["feature"]) == {"venue=Networks", "author=A", "author=B"}
    assert tables["titles"].filter(item="20")["title"].item() == "Paper 20"


def test_citeulike_numbers_its_lines_from_zero(tmp_path):
    files = {"users.dat": "2 0 2\n1 1", "item-tag.dat": "1 1\n0\n2 0 1\n", "tags.dat": "genes\nmaps\n"}
    tables = public.read("citeulike", write(tmp_path / "d", files))
    assert tables.events.rows() == [("0", "0"), ("0", "2"), ("1", "1")]
    assert tables.features.rows() == [("0", "maps"), ("2", "genes"), ("2", "maps")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no tags.dat"),
        (BOOKMARKS | {"user_taggedbookmarks.dat": "a\tb\n1\t2\n"}, "does not start with the columns"),
        ({name: text.replace("2010", "soon") for name, text in BOOKMARKS.items()}, "not laid out as delicious"),
    ],
)
def test_other_files_are_refused_in_one_line(tmp_path, files, message):
    with pytest.raises(InputError, match=message) as error:
        public.read("delicious", write(tmp_path / "d", files))
    assert "\n" not in str(error.value)


def test_bad_paths_and_names_are_refused(tmp_path):
    (tmp_path / "page.zip").write_text("<html>")
    with zipfile.ZipFile(tmp_path / "huge.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        packed.writestr("tags.dat", bytes(110_000_000))
    for file, message in {"page.zip": "nor a whole zip", "gone": "cannot read", "huge.zip": "unpacks to"}.items():
        with pytest.raises(InputError, match=message):
            public.read("lastfm", tmp_path / file)
    with pytest.raises(InputError, match="choose from lastfm"):
        public.load("netflix")


def test_lastfm_has_the_papers_counts(shared):
    data = public.load("lastfm", shared / "data/hetrec2011-lastfm-2k")
    assert (len(data.events), feature_ratings(data)) == (71_064, 186_479)
    assert "tropicália" in data.vocabulary.text
    assert data.titles[data.items.find_one(707)] == "Metallica"


def test_movielens_keeps_the_films_that_were_both_rated_and_tagged(shared):
    folder = shared / "data/hetrec2011-movielens-2k"

    def pairs(file):
        return [tuple(line.split("\t")[:2]) for line in (folder / file).read_text().splitlines()[1:]]

    rated, tagged = set(pairs("user_ratedmovies-excerpt.dat")), pairs("user_taggedmovies.dat")
    data = public.load("movielens", folder)
    assert set(data.events.select("user", "item").rows()) == rated & set(tagged)
    assert feature_ratings(data) == sum(pair in rated for pair in tagged)


@pytest.mark.parametrize(
    ("name", "folder", "table", "rows"),
    [
        ("ml-latest-small", "ml-latest-small", "events", 100_836),
        ("citeulike", "citeulike-a", "events", 204_986),
        ("delicious-subset", "delicious-subset", "tags", 271_417),
    ],
)
def test_real_files_give_their_stated_sizes(shared, name, folder, table, rows):
    assert len(public.read(name, shared / "data" / folder).named()[table]) == rows


@pytest.mark.parametrize(("name", "folder"), [("dblp", "aminer-raw"), ("aminer-academic", "aminer-academic")])
def test_real_citation_networks_load(shared, name, folder):
    tables = public.read(name, shared / "data" / folder).named()
    assert tables["events"]["user"].value_counts()["count"].min() >= 10
    assert set(tables["features"]["feature"].str.extract("^(.*?)=")) == {"venue", "author"}
