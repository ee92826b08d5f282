"""Defaults that the API and the panel share, and the most work that one command takes on."""

from ...errors import ShieldCastError, n_

DEFAULT_MARGIN = 0.1
DEFAULT_SUBSTEPS = 4
DEFAULT_DURATION = 12.0

MOST_RESULTS = 10_000


def require_few_enough(count: int) -> None:
    if count > MOST_RESULTS:
        raise ShieldCastError(
            n_(
                "That would make {:,} results and the limit is {:,}: "
                "lower the count, or use fewer sources"
            ),
            count,
            MOST_RESULTS,
        )
