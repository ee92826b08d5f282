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
    """Run a job to its end and return its result. `on_progress` is called after each step."""
    try:
        while True:
            on_progress(next(job))
    except StopIteration as done:
        return done.value
    finally:
        job.close()


def scale_progress_job(job: Job[T], start: float, end: float) -> Job[T]:
    """Run a job as a part of another, with its progress going from `start` to `end`."""
    with closing(job):
        try:
            while True:
                yield start + (end - start) * next(job)
        except StopIteration as done:
            return done.value


def for_each_job(
    objects: list[Object], step: Callable[[Object], Any]
) -> Job[tuple[list[Any], list[str]]]:
    """Call `step` on each object, and run it to its end if it is a job.

    Return the results, and a warning for each object that was refused. Raise only if all were.
    """
    results = []
    errors = []
    for index, obj in enumerate(objects):
        try:
            result = step(obj)
            if isinstance(result, Generator):
                start = index / len(objects)
                end = (index + 1) / len(objects)
                result = yield from scale_progress_job(result, start, end)
            results.append(result)
        except ShieldCastError as error:
            errors.append(error)
    if results:
        return results, [translate_error(error) for error in errors]
    if errors:
        raise errors[0]
    raise ShieldCastError(n_("Nothing is selected: click a character"))
