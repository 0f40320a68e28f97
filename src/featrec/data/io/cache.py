"""Where downloaded data sets and embedded texts are kept."""

import os
from pathlib import Path

lazy import pooch


def cache_folder() -> Path:

    return Path(os.environ.get("FEATREC_DATA") or pooch.os_cache("featrec")).expanduser()
