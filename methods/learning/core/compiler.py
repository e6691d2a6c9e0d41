"""How the learners' loops are compiled."""

from numba import njit

# Sums may be reordered and so vectorised; infinities keep their meaning.
kernel = njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
