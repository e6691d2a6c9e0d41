"""Running the pieces that are still to do, on one core or several."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from joblib import Parallel, delayed

from neurosieve.methods.errors import counted
from neurosieve.methods.validation.trial import Arrays, Piece, Store

_WORTH_A_POOL_SECONDS = 6.0
_WORTH_ANNOUNCING_SECONDS = 10.0


Progress = Callable[[int, int], None]
"""Called with the fits done and the fits in all."""


@dataclass(frozen=True)
class Runner:
    """How the work is done. None of this changes a result."""

    nprocs: int = 1
    store: Store = field(default_factory=dict[str, Arrays])
    progress: Progress | None = None

    def run(self, pieces: Sequence[Piece]) -> None:
        pending = {piece.name: piece for piece in pieces if piece.name not in self.store}
        total = sum(piece.fits for piece in pieces)
        left = sum(piece.fits for piece in pending.values())
        progress = self.progress or (lambda done, total: None)
        progress(total - left, total)

        def finish(name: str, arrays: Arrays) -> None:
            nonlocal left
            self.store[name] = arrays
            left -= pending.pop(name).fits
            progress(total - left, total)

        # Time one fit. The first also loads or compiles the kernels, so it is an upper bound.
        seconds, timings = math.inf if left else 0.0, 0
        while seconds > _WORTH_A_POOL_SECONDS and timings < 2:
            probe = next(piece for piece in pending.values() if piece.fits).first_fit
            start = time.perf_counter()
            arrays = probe.run()
            each = (time.perf_counter() - start) / probe.fits
            if probe.name in pending:
                finish(probe.name, arrays)
            seconds, timings = each * left, timings + 1

        workers = min(self.nprocs, len(pending)) if seconds > _WORTH_A_POOL_SECONDS else 1
        if seconds > _WORTH_ANNOUNCING_SECONDS:
            logging.getLogger("neurosieve").info(
                f"{probe.trial.settings.model}: {counted(left, 'fit')} to go, about"
                f" {_duration(seconds / workers)} on {counted(workers, 'core')}."
            )
        # Large arrays reach the workers as maps; "c" lets each write to its own scratch.
        pool = Parallel(workers, return_as="generator_unordered", mmap_mode="c")
        for name, arrays in pool([delayed(_run)(piece) for piece in pending.values()]):
            finish(name, arrays)


def _run(piece: Piece) -> tuple[str, Arrays]:
    return piece.name, piece.run()


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"
