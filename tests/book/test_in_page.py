"""What the page's checker is given, as far as that can be tried without a browser."""

import json
import subprocess
import sys

import pytest

import answers
import in_page
from fastrates.proof import checker

# As in the page: only the archive, no processes, and no package but the four that are shipped.
AS_IN_THE_PAGE = """
import sys
sys.path.insert(0, sys.argv[1])
sys.modules.update(dict.fromkeys(["scipy", "matplotlib", "pandas", "psutil", "joblib", "tqdm"]))
import answers, fastrates.proof.worker
assert sys.argv[1] in fastrates.__file__
sys.platform = "emscripten"
print(answers.answer(sys.argv[2], 60))
"""


def source(claim, *where, **more):
    return json.dumps({"claim": claim, "where": where, "integers": "", **more})


def answer(*texts, **more):
    return json.loads(answers.answer(source(*texts, **more), checker.SECONDS))


def test_the_packed_library_stands_alone(tmp_path):
    in_page.write_library(tmp_path)
    arguments = [str(tmp_path / "library.zip"), source("log(x) < x - 1", "x > 0")]
    output = subprocess.check_output([sys.executable, "-c", AS_IN_THE_PAGE, *arguments])
    assert json.loads(output)["values"] == "For $x > 0$. False at $x = 1$. "


def test_a_steps_witness_is_tried_first_and_never_trusted():
    assert "$x = 7$" in answer("x < 1", witness={"x": "7"})["values"]
    assert answer("x < 1", "x < 0", witness={"x": "7"})["status"] == "proved"
    assert answer("x < y", witness={"x": "7"})["status"] == "refuted"


def test_a_link_of_a_chain_says_when_an_edit_leaves_it_no_point():
    texts = "x > 5", "x < 0", "x > 1"
    assert answer(*texts)["status"] == "undecided"
    assert answer(*texts, vacuous=True)["status"] == "proved"
    assert "contradict" in answer(*texts, vacuous=True, edited=True)["method"]


def test_a_missing_npm_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(in_page, "BUILD", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match="needs npm"):
        in_page.runtime()
