"""The fixed components of a coupling's prior: a spike at 0, and narrow Gaussians of each size.

With these, a posterior has a closed form. The prior only sets their mixture weights.
"""

import numpy as np

# Sizes are cut into 23 bins: even up to 0.1, fine where most couplings lie, and coarse beyond.
_BIN_ENDS = np.concatenate(
    (np.arange(0.015, 0.09, 0.02), np.geomspace(0.095, 0.9, 15), np.geomspace(0.9, 3.6, 6)[1:])
)
SIZES = (_BIN_ENDS[1:] + _BIN_ENDS[:-1]) / 2
WIDTHS = np.diff(_BIN_ENDS)
SMALLEST_SIZE = float(_BIN_ENDS[0])  # The prior cannot tell a smaller coupling from none.
_OVERLAP = 0.55  # With this standard deviation over its bin's width, neighbours sum smoothly.
_SPIKE_DEVIATION = 1e-9
BESIDE_SPIKE = 1e-7  # a coupling that is clear of the spike, and 0 to all other components

# The 48 components: no edge, an unused one that fills the vector, then each size with + and −.
NO_EDGE = 0
FIRST_EDGE = 2
CENTRES = np.concatenate(([0, 0], np.outer(SIZES, [1, -1]).ravel()))
DEVIATIONS = np.concatenate(([_SPIKE_DEVIATION] * FIRST_EDGE, np.repeat(_OVERLAP * WIDTHS, 2)))
SIGNS = np.sign(CENTRES)
PRECISIONS = DEVIATIONS**-2
COMPONENTS = len(CENTRES)
