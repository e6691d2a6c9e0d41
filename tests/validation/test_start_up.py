"""A command on a small table loads only the libraries that it uses."""

import subprocess
import sys

import pytest

UNUSED = {
    "matplotlib.pyplot",
    "nilearn",
    "nipype",
    "openpyxl",
    "scipy.optimize",
    "scipy.stats",
    "sklearn",
    "neurosieve.methods.learning.core.forest",
    "neurosieve.methods.learning.core.network",
    "neurosieve.methods.stats.clusters",
}
SCRIPT = """
import sys
from neurosieve.pipelines.cli import main
assert main(sys.argv[1:]) == 0
print(*sys.modules)
"""


@pytest.mark.parametrize(("model", "also_unused"), [("svm", set()), ("linear", {"numba"})])
def test_slow_imports_are_left_alone(simulate, as_table, tmp_path, model, also_unused):
    as_table(simulate(extra=["age", "sex", "site"])).to_csv(tmp_path / "table.csv", index=False)

    def loaded(line):
        command = [sys.executable, "-c", SCRIPT, *line.split()]
        done = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
        return set(done.stdout.splitlines()[-1].split())

    unused = UNUSED | also_unused
    classify = f"classify table.csv --target group --model {model} --nprocs 1 --out out"
    assert not loaded(classify) & unused
    assert not loaded("predict out table.csv --out new") & (unused | {"matplotlib"})
