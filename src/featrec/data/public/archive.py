"""A published data set as it comes: a folder or a zip of files in a known layout."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

import polars as pl

from featrec.data.io.limits import check_unpacked
from featrec.errors import InputError


@dataclass(frozen=True)
class Archive:
    """Files are found by name, at the top or one folder down, and a zip is never unpacked to disk."""

    path: Path
    members: dict[str, Path | zipfile.Path]

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator[Archive]:
        try:
            if path.is_dir():
                files = [*sorted(path.glob("*/*")), *sorted(path.glob("*"))]
                yield cls(path, {file.name: file for file in files if file.is_file()})
                return
            with zipfile.ZipFile(path) as packed:
                check_unpacked(sum(member.file_size for member in packed.infolist()), path.stat().st_size, str(path))
                names = [name for name in packed.namelist() if name.count("/") <= 1 and not name.endswith("/")]
                yield cls(path, {PurePosixPath(name).name: zipfile.Path(packed, name) for name in names})
        except (zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is neither a folder nor a whole zip file: {error}") from None
        except OSError as error:
            raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None

    def matching(self, pattern: str) -> list[str]:
        names = sorted(name for name in self.members if fnmatch(name, pattern))
        if not names:
            raise InputError(f"{self.path} holds no {pattern}; give the data set's own folder or zip")
        return names

    def text(self, pattern: str, encoding: str = "utf-8") -> str:
        """The first matching file. Some releases hold a few broken bytes in their titles, which become U+FFFD."""
        return self.members[self.matching(pattern)[0]].read_bytes().decode(encoding, errors="replace")

    def lines(self, pattern: str) -> pl.Series:
        lines = pl.Series("line", [self.text(pattern).removesuffix("\n")]).str.split("\n").explode()
        return lines.str.strip_chars()

    def table(
        self, pattern: str, columns: Sequence[str], separator: str = "\t", encoding: str = "utf-8"
    ) -> pl.DataFrame:
        """The first columns of a file with a header, as text, under the given names. Only CSV files use quotes."""
        content = self.text(pattern, encoding).encode()
        try:
            table = pl.read_csv(
                content,
                separator=separator,
                quote_char='"' if separator == "," else None,
                infer_schema=False,
                columns=list(range(len(columns))),
                truncate_ragged_lines=True,
            )
        except pl.exceptions.PolarsError:
            raise InputError(f"{pattern} in {self.path} does not start with the columns {', '.join(columns)}") from None
        return table.rename(dict(zip(table.columns, columns, strict=True)))
