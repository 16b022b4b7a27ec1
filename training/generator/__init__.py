"""Generated series: all that the prior knows of the world.

A series is one of some kinds of process, with accidents laid over it, seen through an instrument.
The numbers in this package are the ranges that its draws come from. Sizes are drawn on a log scale,
so that any part of a series may be negligible or may rule.
"""

from typing import NamedTuple

from lagcast_core.arrays import Floats
from training.generator.accidents import measured, with_accidents
from training.generator.draws import Draws
from training.generator.processes import draw_plain_process, draw_process
from training.generator.streams import Stream, draw_stream

__all__ = ["Draws", "Plain", "Stream", "draw_series", "draw_stream"]


class Plain(NamedTuple):
    """Series of one orderly kind, without accidents."""

    share: float = 0  # of all series
    calm: float = 1  # as for `Draws`


def draw_series(draw: Draws, plain: Plain) -> tuple[Floats, bool]:
    """With NaN in its gaps; and whether it is of an orderly kind."""
    if plain.share and draw.chance(plain.share):
        return draw_plain_process(Draws(draw.random, draw.stream, plain.calm)).astype(float), True
    process, orderly = draw_process(draw)
    return measured(draw, with_accidents(draw, process, orderly)), orderly
