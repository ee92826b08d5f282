"""Jobs: long work as generators that yield their progress, so that Esc can end them."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any, TypeVar

from bpy.types import Object

from ...errors import ShieldCastError, n_
from .lookup import translate_error

T = TypeVar("T")


Job = Generator[float, None, T]
"""Yields its progress from 0 to 1 and returns its result. Closing it early changes nothing."""


def run_job(job: Job[T], on_progress: Callable[[float], Any] = bool) -> T:
    try:
        while True:
            on_progress(next(job))
    except StopIteration as done:
        return done.value
    finally:
        job.close()


def scale_progress(job: Job[T], start: float, end: float) -> Job[T]:
    """The job, with its progress running from `start` to `end`."""
    with closing(job):
        try:
            while True:
                yield start + (end - start) * next(job)
        except StopIteration as done:
            return done.value


def for_each_job(
    objects: list[Object], step: Callable[[Object], Any]
) -> Job[tuple[list[Any], list[str]]]:
    """What each step or job gave, and a warning for each refusal. It refuses only if all do."""
    done = []
    errors = []
    for place, obj in enumerate(objects):
        try:
            if isinstance(result := step(obj), Generator):
                result = yield from scale_progress(
                    result, place / len(objects), (place + 1) / len(objects)
                )
            done.append(result)
        except ShieldCastError as error:
            errors.append(error)
    if not done:
        raise errors[0] if errors else ShieldCastError(n_("Nothing is selected: click a character"))
    return done, list(map(translate_error, errors))
