"""How the learners' loops are compiled."""

from functools import partial

from numba import njit

# Sums may be reordered and so vectorised; infinities keep their meaning.
_compiled = partial(njit, cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})

kernel = _compiled(_nrt=True)
in_place_kernel = _compiled(_nrt=False)
"""For loops that make no array. Counting references took a third of a small SVM's time."""
