import io
import shlex
from typing import NamedTuple

import polars as pl
import pytest

import featrec
from featrec import example
from featrec.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pl.read_csv(io.StringIO(self.out), schema_overrides={"user": pl.String, "item": pl.String})

    @property
    def error(self):
        """The one line that a refusal ends with."""
        assert self.status != 0
        assert self.out == ""
        assert "Traceback" not in self.err
        *_, line = self.err.splitlines()
        assert line.startswith("error: ")
        return line


@pytest.fixture(scope="session")
def films_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    featrec.fit(featrec.Dataset(*example.write(folder)), factors=16, tune=False).save(folder / "films.featrec")
    return folder


@pytest.fixture(scope="session")
def films(films_folder):
    return featrec.load(films_folder / "films.featrec")


@pytest.fixture
def run(films_folder, tmp_path, monkeypatch, capsys):
    """Runs a command line in a new folder that has the example's files and its model, films.featrec."""
    for file in films_folder.iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(line))
        return Result(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def on_screen(run, monkeypatch):
    """Like `run`, with a terminal 160 columns wide for standard output."""

    def on_screen(line):
        monkeypatch.setattr("sys.stdout.isatty", lambda: True)
        monkeypatch.setenv("COLUMNS", "160")
        monkeypatch.setenv("TTY_COMPATIBLE", "0")
        return run(line)

    return on_screen
