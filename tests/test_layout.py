"""Imports run one way: the two papers and the checker know nothing of each other."""

import re
from pathlib import Path

import pytest

import fastrates

PARTS = {"trade", "control", "proof"}
LIBRARY = Path(fastrates.__file__).parent


@pytest.mark.parametrize("part", sorted(PARTS))
def test_a_part_imports_no_other(part):
    source = "\n".join(path.read_text(encoding="utf-8") for path in (LIBRARY / part).rglob("*.py"))
    imported = set(re.findall(r"^\s*(?:from|import) fastrates(?:\.| import )(\w+)", source, re.M))
    assert imported & PARTS == {part}
