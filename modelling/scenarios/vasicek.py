"""The one-factor model of Vasicek (2002), as Basel's capital formula and IFRS 9 use it."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

CORRELATION = 0.12


def conditional_pd(
    pds: ArrayLike, factor: ArrayLike, correlation: float = CORRELATION
) -> NDArray[np.float64]:
    """N((G(PD) - sqrt(rho) Z) / sqrt(1 - rho)), where G inverts the normal distribution N.

    A negative factor Z is a downturn. The mean over Z is the PD itself, so Z = 0 gives less.
    """
    from scipy.special import ndtr, ndtri

    threshold = ndtri(np.asarray(pds, float)) - np.sqrt(correlation) * np.asarray(factor, float)
    return ndtr(threshold / np.sqrt(1 - correlation))
