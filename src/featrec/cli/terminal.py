"""Reports and progress, on standard error."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

lazy from rich import progress as bars
lazy from rich.console import Console

from featrec.core.printing import printable
from featrec.core.progress import Progress

_SECONDS_BETWEEN_LOG_LINES = 5


def in_shell_terms(message: str) -> str:
    """A line of the library's, with its keywords spelled as options."""
    message = re.sub(r"\bupdate\((\w+)=\.\.\.\)", r"`featrec update --\1`", message)
    message = re.sub(r"^Model: \S+, with ", r"\g<0>--set ", message)
    return re.sub(r"\bthe option (\w+)", lambda found: "--" + found[1].replace("_", "-"), message)


def say(*lines: str) -> None:
    for line in lines:
        print(printable(in_shell_terms(line)), file=sys.stderr)


@contextmanager
def progress() -> Iterator[Progress]:
    """A bar that vanishes when the work is done; in a log, a line for each stage and one every few seconds."""
    # The reader of a pipe, such as `head`, may print to the same terminal, and a bar would erase its lines.
    piped = not (sys.stdout.isatty() or sys.stdout.seekable())
    if piped or not sys.stderr.isatty():
        yield _Log()
        return

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn()
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:

        def show(stage: str, done: int, total: int) -> None:
            description = printable(stage)
            if [(task.description, task.total) for task in display.tasks] != [(description, total or None)]:
                for task in display.task_ids:
                    display.remove_task(task)
                display.add_task(description, total=total or None)
            display.update(display.task_ids[0], completed=done)

        yield show


class _Log:
    """Names each stage once. While it lasts, indented lines say how far it has got."""

    def __init__(self) -> None:
        self._stages: set[str] = set()
        self._last = monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage not in self._stages:
            self._stages.add(stage)
            say(f"{stage}...")
        elif done and total and monotonic() - self._last > _SECONDS_BETWEEN_LOG_LINES:
            say(f"  {done:,} of {total:,}")
        else:
            return
        self._last = monotonic()
