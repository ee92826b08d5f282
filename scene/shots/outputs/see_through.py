"""Room in Cycles for the flashes and the bolts that are there at once. It is never taken back."""

from ....solvers.planning.pools import most_at_once
from ...model.outcomes import Outcome
from ...results.transparency import allow_for_layers
from ..effects import volleys_in
from ..found import Found
from ..kinds.volleys import shown_legs
from .base import Output
from .flashes import flashes_of


class SeeThrough(Output):
    def write(self, found: Found) -> Outcome:
        flashes, _ = flashes_of(found)
        count = most_at_once(flashes["frame"], flashes["frame"] + flashes["frames"])
        for legs in map(shown_legs, volleys_in(found)):
            count += most_at_once(legs["start"], legs["end"])
        return Outcome((), "".join(allow_for_layers(2 * count)))

    def clear(self, name: str) -> None:
        pass
