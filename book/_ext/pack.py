"""Repack the browser's packages as bytecode, without their tests. Runs inside Pyodide.

A page that had to compile SymPy would take twice as long to give its first verdict.
"""

import importlib.util
import marshal
import re
import warnings
import zipfile
from pathlib import Path

_UNUSED = re.compile(
    r"(^|/)(tests|benchmarks|include|f2py|_pyinstaller|_examples)/|\.data/|/$"
    r"|\.(pyi|pxd|a|h)$|libz3\.so\.|_tests\.cpython"
)
# A header's flags, date and size, which Python ignores when there is no source to compare.
_NO_SOURCE = bytes(12)


def repack(target: str, *patterns: str) -> None:
    sources = [path for pattern in patterns for path in Path().glob(pattern)]
    with zipfile.ZipFile(Path("packed", target), "w", zipfile.ZIP_DEFLATED) as packed:
        for path in sources:
            with zipfile.ZipFile(path) as source:
                for name in source.namelist():
                    if not _UNUSED.search(name):
                        packed.writestr(*_compiled(name, source.read(name)))


def _compiled(name: str, content: bytes) -> tuple[str, bytes]:
    if not name.endswith(".py"):
        return name, content
    code = compile(content, name, "exec", dont_inherit=True)
    return f"{name}c", importlib.util.MAGIC_NUMBER + _NO_SOURCE + marshal.dumps(code)


if __name__ == "__main__":
    warnings.simplefilter("ignore", SyntaxWarning)
    repack("python_stdlib.zip", "python_stdlib.zip")
    # Pure Python is imported straight from its archive; the rest has to be unpacked.
    repack("algebra.zip", "sympy-*.whl", "mpmath-*.whl")
    repack("native.zip", "numpy-*.whl", "z3_solver-*.whl")
