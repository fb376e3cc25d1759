"""Moves of a source, as 4×4 matrices on ZYX indices."""

import math

import numpy as np


def shift(z: float, y: float, x: float) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, 3] = z, y, x
    return matrix


def around(point: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """The move that applies a 2×2 matrix to the plane, and leaves `point` where it is."""
    matrix = shift(0, *(point - linear @ point))
    matrix[1:3, 1:3] = linear
    return matrix


def rotation(angle: float) -> np.ndarray:
    """The 2×2 matrix of an angle in radians."""
    cosine = math.cos(angle)
    sine = math.sin(angle)
    return np.array([[cosine, -sine], [sine, cosine]])
