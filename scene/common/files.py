"""Writing files so that a failure leaves the earlier ones as they were."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

from ...errors import ShieldCastError, n_


@contextmanager
def replace_safely(path: Path) -> Iterator[Path]:
    """Yield a draft path to write to, in place of `path`.

    If all goes well, the draft and all that was written beside it then move into place.
    """
    # Not from tempfile: on Windows its folders are the owner's alone, and so is all made in them.
    draft_folder = path.with_name(f".shield_cast_{uuid4().hex}")
    try:
        draft_folder.mkdir()
        yield draft_folder / path.name
        _move_to_parent(draft_folder, path.name)
    except OSError as error:
        raise ShieldCastError(
            n_('Cannot write "{}" ({}): close it elsewhere, or choose another place'),
            path,
            error.strerror or error,
        ) from error
    finally:
        shutil.rmtree(draft_folder, ignore_errors=True)


def _move_to_parent(folder: Path, main_name: str) -> None:
    """Move all of the folder's files into its parent, or on a failure none of them."""
    drafts = [path for path in folder.rglob("*") if path.is_file()]
    # The main file goes last, once all that it refers to is there.
    drafts.sort(key=lambda draft: draft.name == main_name)
    with ExitStack() as undo:
        for draft in drafts:
            destination = folder.parent / draft.relative_to(folder)
            destination.parent.mkdir(exist_ok=True)
            if destination.is_file():
                backup = destination.replace(folder / uuid4().hex)
                undo.callback(backup.replace, destination)
            draft.replace(destination)
            undo.callback(destination.unlink)
        undo.pop_all()
