"""Unit quaternions as rows of w, x, y, z."""

import numpy as np

from .checks import Array
from .orientation import quaternions
from .vectors import cross, dot, frame_around, length, unit

IDENTITY = np.array([1.0, 0, 0, 0])


def multiply(second: Array, first: Array) -> Array:
    """The turn `first`, and then `second`."""
    w = second[:, 0] * first[:, 0] - (second[:, 1:] * first[:, 1:]).sum(axis=1)
    vector = second[:, :1] * first[:, 1:] + first[:, :1] * second[:, 1:]
    return np.column_stack([w, vector + cross(second[:, 1:].T, first[:, 1:].T).T])


def rotate_vectors(turns: Array, vectors: Array) -> Array:
    w = turns[:, 0]
    axes = turns[:, 1:].T
    columns = np.atleast_2d(vectors).T
    return vectors + 2 * cross(axes, cross(axes, columns) + w * columns).T


def invert(turns: Array) -> Array:
    return turns * (1, -1, -1, -1)


def from_axis_angle(axes: Array, angles: Array) -> Array:
    """Turns about (N, 3) unit axes."""
    return np.column_stack([np.cos(angles / 2), axes * np.sin(angles / 2)[:, None]])


def from_rotation_vectors(vectors: Array) -> Array:
    """From rotation vectors: an axis times an angle."""
    return from_axis_angle(unit(vectors.T).T, length(vectors.T))


def to_rotation_vectors(turns: Array) -> Array:
    axes = turns[:, 1:].T
    return (unit(axes) * 2 * np.arctan2(length(axes), turns[:, 0])).T


def rotation_between(one: Array, other: Array) -> Array:
    """The shortest turns from (N, 3) vectors to others."""
    a, b = np.broadcast_arrays(unit(one.T), unit(other.T))
    turns = np.array([1 + dot(a, b), *cross(a, b)]).T
    opposed = turns[:, 0] < 1e-9
    turns[opposed, 1:] = frame_around(a[:, opposed])[0].T
    return normalize(turns)


def blend(one: Array, other: Array, shares: Array) -> Array:
    """Part of the shorter way from one to the other."""
    other = other * np.copysign(1, (one * other).sum(axis=1, keepdims=True))
    return normalize(one + (other - one) * shares[:, None])


def from_matrices(matrices: Array) -> Array:
    """The turn in each (3, 3) matrix, whatever its scale."""
    axes = unit(matrices.transpose(1, 0, 2)).transpose(1, 0, 2)
    return quaternions(axes * np.copysign(1, np.linalg.det(axes))[:, None, None])


def normalize(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def compose(locations: Array, turns: Array, scales: Array) -> Array:
    """(N, 4, 4)"""
    matrices = np.tile(np.eye(4), (len(turns), 1, 1))
    for index, axis in enumerate(np.eye(3)):
        matrices[:, :3, index] = rotate_vectors(turns, axis[None]) * scales[:, index, None]
    matrices[:, :3, 3] = locations
    return matrices


def decompose(matrices: Array) -> tuple[Array, Array, Array]:
    """The locations, turns and scales that come nearest. Shear is lost."""
    axes = matrices[:, :3, :3]
    mirrored = np.where(np.linalg.det(axes) < 0, -1.0, 1.0)[:, None, None]
    left, _, right = np.linalg.svd(
        axes * mirrored / np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-300)
    )
    rotations = left @ right
    return matrices[:, :3, 3], quaternions(rotations), (rotations * axes).sum(axis=1)
