"""Setting up a process, and importing the scientific stack into it."""

import atexit
import gc
import os
import pkgutil
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

_THREAD_LIMITS = (
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
)
_CPU_INFO = Path("/proc/cpuinfo")
X86_64_V3 = {"abm", "avx2", "bmi1", "bmi2", "f16c", "fma", "movbe", "xsave"}


def processor_baseline(flags: set[str]) -> dict[str, str]:
    """The same machine code on every processor with AVX2, where each model would get its own.

    Rounding differs between models, and feature selection turns that into other accuracies. It
    also lets a cluster's nodes and the container share compiled kernels.
    """
    if not flags >= X86_64_V3:
        return {}
    return {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": "", "OPENBLAS_CORETYPE": "Haswell"}


def _ensure_cache_folder() -> None:
    """Without a home, Numba cannot even import the kernels of a read-only installation."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    if not folder.is_absolute() or not os.access(
        folder if folder.exists() else folder.parent, os.W_OK
    ):
        private = tempfile.mkdtemp(prefix="neurosieve-")
        atexit.register(shutil.rmtree, private, ignore_errors=True)
        os.environ.update(XDG_CACHE_HOME=private, XDG_CONFIG_HOME=private)


def prepare_environment() -> None:
    """No network, no screen, and one thread a process, so that results do not vary with cores."""
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    _ensure_cache_folder()
    flags = set(_CPU_INFO.read_text().split()) if _CPU_INFO.exists() else set()
    for name, value in processor_baseline(flags).items():
        os.environ.setdefault(name, value)
    os.environ.update(NIPYPE_NO_ET="1", NO_ET="1", MPLBACKEND="agg", TEMPLATEFLOW_AUTOUPDATE="0")
    # niworkflows indexes TemplateFlow on import, which takes seconds and a writable home. We use
    # none of its templates, so it gets a folder that has none.
    os.environ["TEMPLATEFLOW_HOME"] = str(Path(__file__).parent)


@cache
def imported(name: str) -> Any:
    """`module:attribute`. The collector would spend a quarter of start-up on lasting objects."""
    gc.collect()
    gc.disable()
    try:
        return pkgutil.resolve_name(name)
    finally:
        gc.freeze()
        gc.enable()
