"""What the workers of one machine tell each other, in shared memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.sharedctypes import RawArray
from typing import Any, Literal, get_args

Topic = Literal["written", "reload_asked", "reload_done", "scrubbing", "problems", "sampled", "personal", "trending"]
_TOPICS = {topic: at for at, topic in enumerate(get_args(Topic))}


@dataclass(frozen=True)
class Board:
    """One number for each topic and worker. Each has one writer, so there is no lock for a killed worker to keep."""

    cells: Any
    workers: int
    me: int = 0

    @classmethod
    def of(cls, workers: int) -> Board:
        return cls(RawArray("q", len(_TOPICS) * workers), workers)

    def everyone(self, topic: Topic) -> Sequence[int]:
        start = _TOPICS[topic] * self.workers
        return self.cells[start : start + self.workers]  # type: ignore[no-any-return]

    def mine(self, topic: Topic) -> int:
        return self.everyone(topic)[self.me]

    def post(self, topic: Topic, number: int) -> None:
        self.cells[_TOPICS[topic] * self.workers + self.me] = number

    def add(self, topic: Topic, number: int) -> None:
        self.post(topic, self.mine(topic) + number)
