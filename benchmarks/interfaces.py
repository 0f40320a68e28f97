"""Timing through each of featrec's three interfaces. A server is started here, on loopback."""

import json
import re
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

COMMAND = Path(sys.executable).with_name("featrec")


def seconds(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def first_and_usual(call, budget=0.3):
    """The first call's time, which includes any index that it builds, and the median of later ones."""
    first, later = seconds(call), []
    while sum(later) < budget:
        later.append(seconds(call))
    return first, median(later)


def command(*arguments, folder):
    """A whole process, with its output thrown away."""
    done = subprocess.run([COMMAND, *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)


@contextmanager
def serving(model):
    """Yields a function that posts to the service over one connection."""
    with subprocess.Popen([COMMAND, "serve", model, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(found[1] for line in server.stderr if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))
            with closing(HTTPConnection("127.0.0.1", int(port))) as connection:

                def post(path, body):
                    connection.request("POST", path, json.dumps(body).encode(), {"Content-Type": "application/json"})
                    reply = connection.getresponse()
                    if (text := reply.read()) and reply.status != 200:
                        sys.exit(f"{path}: {text}")

                yield post
        finally:
            server.terminate()


def shown(time_taken):
    """Two or three digits, in a unit that suits."""
    if time_taken is None:
        return ""
    return f"{time_taken:.1f} s" if time_taken >= 0.995 else f"{float(f'{1e3 * time_taken:.2g}'):g} ms"
