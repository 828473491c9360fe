"""A tile's leaves are measured all at once, on one picture of their numbers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenoscout.leaves.seams import LeafMask
from phenoscout.raster.grid import Box
from phenoscout.raster.tracing import Indices

_LONGEST_RUN_PX = 255
"""The pixels of a run can be counted in a byte, which is several times as quick."""


class LeafMap:
    """In a leaf map, the pixels of `count` leaves have the labels 1, 2 and so on, and all others have 0.

    An array of values by leaf has no entry for the label 0.
    """

    def __init__(self, labels: NDArray[np.int32], count: int) -> None:
        self.labels = labels
        self.count = count
        # A row of a leaf is one run, so there are far fewer runs than pixels to sort by leaf.
        is_start = np.ones(labels.shape, bool)
        np.not_equal(labels[:, 1:], labels[:, :-1], out=is_start[:, 1:])
        is_start[:, ::_LONGEST_RUN_PX] = True
        self._starts = np.flatnonzero(is_start)
        self._lengths = np.diff(self._starts, append=labels.size)
        self._owners = labels.take(self._starts)

    @classmethod
    def of(cls, leaves: Sequence[LeafMask], box: Box) -> "LeafMap":
        """Draw leaves that lie in `box`, and don't overlap."""
        labels = np.zeros(box.shape, np.int32)
        for label, leaf in enumerate(leaves, 1):
            np.copyto(labels[leaf.box.within(box)], label, where=leaf.mask)
        return cls(labels, len(leaves))

    @cached_property
    def sizes(self) -> NDArray[np.float64]:
        """Return the number of each leaf's pixels."""
        return self._by_leaf(self._owners, self._lengths)

    @property
    def borders(self) -> NDArray[np.bool_]:
        """Return the pixels whose label differs from that above them, or from that to their left."""
        differs = np.zeros(self.labels.shape, bool)
        np.not_equal(self.labels[1:], self.labels[:-1], out=differs[1:])
        differs[:, 1:] |= self.labels[:, 1:] != self.labels[:, :-1]
        return differs

    def sums(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Return the sum of a picture over each leaf. That of a mask counts its pixels."""
        numbers = (values.view(np.uint8) if values.dtype == bool else values).ravel()
        return self._by_leaf(self._owners, np.add.reduceat(numbers, self._starts, dtype=numbers.dtype))

    def sums_at(self, pixels: Indices, values: NDArray[Any] | None = None) -> NDArray[np.float64]:
        """Return, for each leaf, how many of these pixels it has, or the sum of a picture over those."""
        return self._by_leaf(self.labels.take(pixels), None if values is None else values.take(pixels))

    def maxima(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the highest value in each leaf, of a picture that has none below 0."""
        highest = np.zeros(self.count + 1, np.float32)
        np.maximum.at(highest, self._owners, np.maximum.reduceat(values.ravel(), self._starts))
        return highest[1:]

    def spread(self, values: NDArray[Any], outside: Any = 0) -> NDArray[Any]:
        """Return the picture in which each leaf has its own value."""
        by_run = np.insert(values, 0, outside)[self._owners]
        return np.repeat(by_run, self._lengths).reshape(self.labels.shape)

    def window(self, label: int) -> tuple[slice, slice]:
        """Return the slices of the rows and the columns that hold one leaf."""
        own = np.flatnonzero(self._owners == label)
        rows, firsts = np.divmod(self._starts[own], self.labels.shape[1])
        return np.s_[rows[0] : rows[-1] + 1, firsts.min() : (firsts + self._lengths[own]).max()]

    def _by_leaf(self, labels: NDArray[np.int32], weights: NDArray[Any] | None) -> NDArray[np.float64]:
        return np.bincount(labels, weights, self.count + 1)[1:].astype(float)


def apart(leaves: Sequence[LeafMask], box: Box) -> list[list[int]]:
    """Sort the indices of leaves that lie in `box` into groups, within which none overlap."""
    groups = []
    waiting = list(range(len(leaves)))
    while waiting:
        taken = np.zeros(box.shape, bool)
        group = []
        later = []
        for index in waiting:
            under = taken[leaves[index].box.within(box)]
            if under[leaves[index].mask].any():
                later.append(index)
            else:
                under |= leaves[index].mask
                group.append(index)
        groups.append(group)
        waiting = later
    return groups
