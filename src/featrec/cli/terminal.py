"""Reports and progress, on standard error."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from featrec.progress import Progress

# Control characters would let a title move the cursor, and direction overrides would let it reorder its row.
_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_SPELLED = {code: ascii(chr(code))[1:-1] for code in _CONTROLS}

_SECONDS_BETWEEN_LOG_LINES = 5


def printable(text: str) -> str:
    """The text on one line, with control characters spelled out."""
    return text.translate(_SPELLED)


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

    from rich import progress as bars
    from rich.console import Console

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
    def __init__(self) -> None:
        self._stages: set[str] = set()
        self._last = monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage not in self._stages or monotonic() - self._last > _SECONDS_BETWEEN_LOG_LINES:
            self._stages.add(stage)
            self._last = monotonic()
            say(f"{stage}: {done:,} of {total:,}" if done and total else f"{stage}...")
