"""Rectangles of pixels, and cutting an image into them."""

from __future__ import annotations

from typing import NamedTuple

Shape = tuple[int, int]
"""Rows and columns."""


class Box(NamedTuple):
    """Rows `top` to `bottom` and columns `left` to `right`, the ends excluded."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Box:
        """The box of an entire image, from the last two entries of its shape."""
        return cls(0, 0, shape[-2], shape[-1])

    @classmethod
    def middle(cls, shape: Shape, side_px: int) -> Box:
        """A square around an image's centre, as far as the image reaches."""
        row, column = (side // 2 for side in shape)
        return cls(row, column, row, column).grown(side_px // 2).within(cls.whole(shape))

    @property
    def shape(self) -> Shape:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin_px: int) -> Box:
        return Box(
            self.top - margin_px, self.left - margin_px, self.bottom + margin_px, self.right + margin_px
        )

    def within(self, other: Box) -> Box:
        """The part that lies inside `other`, which may have no rows or no columns."""
        top, left = max(self.top, other.top), max(self.left, other.left)
        return Box(
            top, left, max(top, min(self.bottom, other.bottom)), max(left, min(self.right, other.right))
        )

    def relative_to(self, other: Box) -> Box:
        """The same pixels, counted from the corner of `other`."""
        return Box(
            self.top - other.top, self.left - other.left, self.bottom - other.top, self.right - other.left
        )


def tiles(shape: Shape, side_px: int) -> list[Box]:
    """Boxes of at most `side_px` that cover an image exactly once, row by row."""
    return [
        Box(top, left, min(top + side_px, shape[0]), min(left + side_px, shape[1]))
        for top in range(0, shape[0], side_px)
        for left in range(0, shape[1], side_px)
    ]
