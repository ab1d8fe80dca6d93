"""The walk-through of docs/lines.md, on the sample clips."""

import subprocess

import pytest
from rig import EXAMPLES


@pytest.mark.parametrize(
    ("name", "totals"), [("gate", "gate 3 in, 2 out, total 6"), ("belt", "belt 30 in, 0 out, total 30")]
)
def test_the_last_line_has_the_totals(codi, name, totals):
    command = [codi, "count", f"{name}.webm", "--scene-file", f"{name}.toml", "--inference-period", "0.5s"]
    done = subprocess.run(command, cwd=EXAMPLES, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1].endswith(totals)
    assert done.stderr == ""
