"""The number that Cycles' Particle Info node gives a particle as its Random."""

import numpy as np

from ..checks import Array

_SEED = 0xDEADBEEF + (2 << 2) + 13
_ROTATIONS = (14, 11, 25, 16, 4, 14, 24)


def hash_particles(indices: Array) -> Array:
    """Return (N,) numbers from 0 to 1: Jenkins' lookup3 hash of each of the (N,) indices and 0."""
    words = np.full((3, len(indices)), _SEED, np.uint32)
    words[0] += indices.astype(np.uint32)
    # Each round mixes one word into the next, starting with the second into the third.
    for step, bits in enumerate(_ROTATIONS):
        source = words[(step + 1) % 3]
        rotated = (source << np.uint32(bits)) | (source >> np.uint32(32 - bits))
        words[(step + 2) % 3] = (words[(step + 2) % 3] ^ source) - rotated
    return words[2] / 0xFFFFFFFF
