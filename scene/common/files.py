"""Writing files so that a failure leaves the earlier ones."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

from ...errors import ShieldCastError, n_


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to instead. It, and all that is written beside it, then moves into place."""
    # Not from tempfile: on Windows its folders are the owner's alone, and so is all made in them.
    folder = path.with_name(f".shield_cast_{uuid4().hex}")
    try:
        folder.mkdir()
        yield folder / path.name
        _move_out(folder, path.name)
    except OSError as error:
        raise ShieldCastError(
            n_('Cannot write "{}" ({}): close it elsewhere, or choose another place'),
            path,
            error.strerror or error,
        ) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _move_out(folder: Path, main: str) -> None:
    """All of its files, or none. The main one goes last, once all that it refers to is there."""
    files = filter(Path.is_file, folder.rglob("*"))
    with ExitStack() as undo:
        for file in sorted(files, key=lambda file: file.name == main):
            place = folder.parent / file.relative_to(folder)
            place.parent.mkdir(exist_ok=True)
            if place.is_file():
                undo.callback(place.replace(folder / uuid4().hex).replace, place)
            undo.callback(file.replace(place).unlink)
        undo.pop_all()
