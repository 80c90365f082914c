"""Which bin should the next item go into?"""

import numpy as np
from numpy.typing import NDArray

# How strongly to avoid leaving a gap of about GAP, which few items would fill. At 0 this is best fit.
PENALTY = 0.0
GAP = 10.0


def priority(item: int, bins: NDArray[np.int64]) -> NDArray[np.float64]:
    """`bins` is the room left in each bin that fits, an empty one among them. The highest priority wins."""
    left = bins - item
    return -left - PENALTY * (left / GAP) * np.exp(1 - left / GAP)
