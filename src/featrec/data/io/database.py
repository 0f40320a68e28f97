"""A database's address, checked and kept out of messages. SQLAlchemy does the rest."""

import re

import sqlalchemy as sa

from featrec.errors import InputError

_SECRET = re.compile("pass|pwd|secret|token|key|connect$", re.IGNORECASE)
_FORMS = "sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME, with any @ in a password written %40"


def parse_url(text: str | sa.URL) -> sa.URL:
    try:
        url = sa.make_url(text)
    except sa.exc.ArgumentError, ValueError:  # Their messages may quote the password.
        url = None
    # After a second @, part of the password would be taken for the host, and be quoted in errors.
    if url is None or (isinstance(text, str) and re.match(r"[^:]*://[^:/]*:[^@]*@.*@", text, re.DOTALL)):
        raise InputError(f"a database is named as {_FORMS}")
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def shown(url: sa.URL) -> str:
    """With no user, password or options."""
    return str(sa.URL.create(url.get_backend_name(), None, None, url.host, url.port, url.database))


def cause(error: Exception, url: sa.URL) -> str:
    """The first line of the driver's complaint, without any secret of the address."""
    text = str(getattr(error, "orig", None) or error)
    options = (value for name, values in url.normalized_query.items() if _SECRET.search(name) for value in values)
    for secret in filter(None, [url.password, *options]):
        text = text.replace(secret, "***")
    return text.strip().partition("\n")[0][:300]
