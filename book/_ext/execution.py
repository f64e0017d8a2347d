"""Run notebooks in fresh kernels, and remember their outputs until something they use changes."""

import hashlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat
import yaml
from nbformat import NotebookNode

from fastrates.page import STRICT

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / "_build" / "outputs"
LIBRARY = ROOT / "lib"
DATA = ROOT / "book" / "data"
PACKAGES = ["matplotlib", "mpmath", "numpy", "pandas", "scipy", "sympy", "z3-solver"]
CELL_SECONDS = 600
LANGUAGE = {"name": "python", "file_extension": ".py", "pygments_lexer": "ipython3"}
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": LANGUAGE,
}


class NotebookFailed(Exception):
    """A cell raised, or wrote to standard error."""


def chapters() -> list[Path]:
    """Return the notebooks in the table of contents, in reading order."""
    return [path for name in page_names() if (path := ROOT / f"{name}.ipynb").exists()]


def page_names() -> list[str]:
    toc = yaml.safe_load((ROOT / "_toc.yml").read_text(encoding="utf-8"))
    return [toc["root"], *(page["file"] for part in toc["parts"] for page in part["chapters"])]


def read(path: Path) -> NotebookNode:
    return nbformat.v4.to_notebook(json.loads(path.read_text(encoding="utf-8")))


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def marks(output: NotebookNode) -> dict[str, Any]:
    """Return what the library recorded beside an output, such as a step or a figure's caption."""
    return output.get("metadata", {}).get("fastrates", {})


def kernel_environment() -> dict[str, str]:
    """Settings under which outputs are repeatable, and failed checks and deprecations are fatal."""
    modules = [
        ".".join(path.relative_to(LIBRARY).with_suffix("").parts).removesuffix(".__init__")
        for path in LIBRARY.rglob("*.py")
    ]
    fatal = ",".join(f"error::DeprecationWarning:{name}" for name in ["__main__", *modules])
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    return {STRICT: "1", "TQDM_DISABLE": "1", "PYTHONWARNINGS": fatal, **threads}


@cache
def fingerprint() -> str:
    """Hash everything but a notebook's own code that can change its outputs."""
    digest = hashlib.sha256(repr([sys.version, *map(version, PACKAGES)]).encode())
    library = (path for kind in ("py", "toml", "json") for path in LIBRARY.rglob(f"*.{kind}"))
    for path in sorted([*library, *DATA.glob("*.csv")]):
        digest.update(path.relative_to(ROOT).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()


def write_whole(path: Path, text: str) -> None:
    """Write a file so that an interruption leaves the old one or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


@contextmanager
def kernel(path: Path, *, strict: bool = True) -> Iterator[Callable[[NotebookNode], None]]:
    """Start this interpreter in the folder of `path`, and yield a function that runs one cell."""
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError

    def execute(cell: NotebookNode) -> None:
        client.nb.cells = [cell]
        try:
            client.execute_cell(cell, 0)
        except CellExecutionError as error:
            message = re.sub(r"\x1b\[[\d;]*m", "", str(error))
            raise NotebookFailed(f"{path.name}: {message}") from None
        for output in cell.outputs:
            if output.get("name") == "stderr":
                raise NotebookFailed(f"{path.name}: this cell warned\n{cell.source}\n{output.text}")

    with tempfile.TemporaryDirectory() as folder:
        # Kernels that start together can pick the same TCP port; socket files cannot collide.
        sockets = {"transport": "ipc", "ip": f"{folder}/kernel"} if os.name == "posix" else {}
        manager = AsyncKernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **sockets
        )
        client = NotebookClient(
            nbformat.v4.new_notebook(),
            manager,
            timeout=CELL_SECONDS,
            coalesce_streams=True,
            force_raise_errors=True,
            shutdown_kernel="immediate",
            extra_arguments=["--HistoryManager.enabled=False"],
        )
        environment = os.environ | kernel_environment() | ({} if strict else {STRICT: ""})
        with client.setup_kernel(cwd=path.parent, env=environment, cleanup_kc=True):
            yield execute


def run(notebook: NotebookNode, path: Path) -> None:
    """Execute `notebook` in place, strictly, in a fresh kernel."""
    with kernel(path) as execute:
        for cell in code_cells(notebook):
            execute(cell)


def remembered(name: str, source: object, compute: Callable[[], Any]) -> Any:
    """Return ``compute()``, from the last call unless `source` or the library has changed since."""
    key = hashlib.sha256(repr([fingerprint(), source]).encode()).hexdigest()
    store = CACHE / f"{name}.json"
    last = json.loads(store.read_text(encoding="utf-8")) if store.exists() else {}
    if last.get("key") != key:
        last = {"key": key, "outputs": compute()}
        write_whole(store, json.dumps(last))
    return last["outputs"]


def executed(path: Path, notebook: NotebookNode | None = None) -> NotebookNode:
    """Return the notebook with current outputs, running it only if no stored run applies."""
    notebook = notebook or read(path)

    def fresh_outputs() -> list[list[NotebookNode]]:
        print(f"running {path.name}", flush=True)
        run(notebook, path)
        return [cell.outputs for cell in code_cells(notebook)]

    name = path.resolve().relative_to(ROOT).with_suffix("").as_posix()
    outputs = remembered(name, [cell.source for cell in code_cells(notebook)], fresh_outputs)
    for cell, own in zip(code_cells(notebook), outputs, strict=True):
        cell.outputs = nbformat.from_dict(own)
    return notebook


def executed_together(paths: Iterable[Path]) -> list[NotebookNode]:
    """Apply `executed` to many notebooks, with one kernel a core."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        return list(pool.map(executed, paths))
    finally:
        pool.shutdown(cancel_futures=True)
