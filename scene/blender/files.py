"""Writing files so that a failure leaves the earlier ones."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to instead. It, and all that is written beside it, then moves into place."""
    with tempfile.TemporaryDirectory(prefix=".shield_cast_", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        # The main file goes last, once all that it refers to is there.
        for file in sorted(Path(folder).rglob("*"), key=lambda file: file == draft):
            if file.is_file():
                place = path.parent / file.relative_to(folder)
                place.parent.mkdir(parents=True, exist_ok=True)
                file.replace(place)
