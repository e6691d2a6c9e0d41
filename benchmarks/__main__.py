"""Run the benchmarks, and write their tables into the pages under docs/."""

import argparse
import pkgutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.data import Unavailable
from benchmarks.pages import ROOT, markdown, marked_benchmarks, rewrite
from neurosieve.pipelines.environment import prepare_environment

PEERS = {
    "estimators.selection": "scikit-learn-intelex==2026.2.0",
    "registration.against_greedy": "picsl-greedy==1.4.0.3",
    "rest_speed.against_ants": "antspyx==0.6.3",
    "rest_speed.against_junifer": "junifer==0.0.8",
    "validation.combat": "neuroCombat==0.2.12",
    "vbm_ants.against_ants": "antspyx==0.6.3",
}
"""Some pin an older NumPy or pandas, so uv lays each over the environment for one run only."""


def run_here(name: str, work: Path) -> int:
    prepare_environment()
    try:
        tables = markdown(pkgutil.resolve_name(f"benchmarks.{name}")(work))
    except Unavailable as error:
        print(f"Not run: {error}", file=sys.stderr)
        return 1
    print(tables)
    rewrite(name, tables)
    return 0


def run_apart(name: str, work: Path) -> bool:
    """In a process of its own, so that no benchmark warms or swells the next."""
    python = ["uv", "run", "--with", PEERS[name], "python"] if name in PEERS else [sys.executable]
    print(f"\n{name}", flush=True)
    started = time.monotonic()
    command = [*python, "-m", "benchmarks", name, "--work", str(work), "--here"]
    status = subprocess.run(command, cwd=ROOT, check=False).returncode
    print(f"{name} took {time.monotonic() - started:.0f} s", flush=True)
    return status == 0


def main() -> int:
    known = marked_benchmarks()
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, epilog=f"Benchmarks: {', '.join(known)}."
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="a benchmark, a module or a page (default: all)"
    )
    parser.add_argument("--work", type=Path, metavar="DIR", help="keep the runs' outputs here")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        return run_here(arguments.names[0], arguments.work)
    aliases = {name: {name, name.partition(".")[0], page.name} for name, page in known.items()}
    if unknown := set(arguments.names).difference(*aliases.values()):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    chosen = [name for name in known if not arguments.names or aliases[name] & {*arguments.names}]
    with TemporaryDirectory() as temporary:
        work = (arguments.work or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        failed = [name for name in chosen if not run_apart(name, work)]
    if failed:
        print(f"\nThese keep their earlier figures: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
