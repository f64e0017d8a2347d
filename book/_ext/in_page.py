"""The checker inside the page: a Sphinx extension, and a command that adds Python to the site.

The extension needs only Python. It gives every page the controls, and the site the library.
``python book/_ext/in_page.py`` then adds Pyodide and the packages, through npm and pip.
"""

import hashlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

import fastrates

HERE = Path(__file__).parent
BUILD = HERE.parents[1] / "_build"
FOLDER = Path("_static", "checker")

PYODIDE = "pyodide@314.0.8"
PLATFORM = ["--platform", "pyemscripten_2026_0_wasm32", "--python-version", "3.14"]
# This z3 is the newest that is built for the browser.
WHEELS = ["mpmath==1.3.0", "numpy==2.6.0", "sympy==1.14.0", "z3-solver==5.3.3.0"]
_AS_THEY_ARE = ["pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json"]


def write_library(folder: Path) -> None:
    """Pack the checker's own source, so that the page runs the code that built it."""
    library = Path(fastrates.__file__).parent
    # These two would import the chain, which the page has no use for and would have to compile.
    emptied = [library / "__init__.py", library / "proof" / "__init__.py"]
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / "library.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted({*emptied, *library.glob("proof/**/*.py")}):
            if "chain" not in (name := path.relative_to(library.parent)).parts:
                archive.writestr(name.as_posix(), b"" if path in emptied else path.read_bytes())
        archive.write(HERE / "answers.py", "answers.py")


def _finish(app: Sphinx, error: Exception | None) -> None:
    if not error and app.builder.format == "html":
        write_library(Path(app.outdir) / FOLDER)


def runtime() -> Path:
    """Return a folder with Pyodide and the compiled packages, which are fetched only once."""
    recipe = [PYODIDE, WHEELS, (HERE / "pack.py").read_bytes()]
    folder = BUILD / "runtime" / hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
    if folder.exists():
        return folder
    if not (npm := shutil.which("npm")):
        sys.exit(
            "The checker in the page needs npm, which comes with Node.js, to fetch Pyodide.\n"
            "Without it, `make book` builds everything else."
        )
    shutil.rmtree(folder.parent, ignore_errors=True)
    folder.parent.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        work = Path(name)
        print("Fetching and compiling Python for the browser, once.")
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        subprocess.run([*download, "--only-binary=:all:", *PLATFORM, *WHEELS], cwd=work, check=True)
        subprocess.run([npm, "pack", "--loglevel=error", PYODIDE], cwd=work, check=True)
        (work / "packed").mkdir()
        with tarfile.open(next(work.glob("*.tgz"))) as package:
            for file in [*_AS_THEY_ARE, "python_stdlib.zip"]:
                content: Any = package.extractfile(f"package/{file}")
                (work / file).write_bytes(content.read())
        shutil.copy(HERE / "pack.py", work)
        subprocess.run(["node", "--input-type=module", "--eval", _PACK], cwd=work, check=True)
        for file in _AS_THEY_ARE:
            (work / file).rename(work / "packed" / file)
        (work / "packed").rename(folder)
    return folder


# Only the browser's own Python can write its bytecode, so Node runs it on pack.py.
_PACK = """
import { loadPyodide } from "./pyodide.mjs";
const python = await loadPyodide();
python.mountNodeFS("/work", process.cwd());
python.FS.chdir("/work");
python.runPython("import runpy; runpy.run_path('pack.py', run_name='__main__')");
"""


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_js_file("try.js", loading_method="defer")
    app.add_css_file("try.css")
    app.connect("build-finished", _finish)
    return {"parallel_read_safe": True}


if __name__ == "__main__":
    shutil.copytree(runtime(), BUILD / "html" / FOLDER, dirs_exist_ok=True)
