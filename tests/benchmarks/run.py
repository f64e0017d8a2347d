"""Run the benchmarks (all, or those named) on one thread, and print each as a Markdown table."""

import importlib
import operator
import os
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

THREADS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"]
COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def against_target(row):
    if not row["target"]:
        return ""
    sign, bound = row["target"].split()
    met = COMPARISONS[sign](row["measured"], float(bound))
    return f"{row['target']}: {'met' if met else '**missed**'}"


def measure(name):
    return importlib.import_module(f"bench_{name}").measure()


def main():
    os.environ.update(dict.fromkeys(THREADS, "1"), TQDM_DISABLE="1")
    from fastrates.page import markdown_table

    found = sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
    if unknown := set(sys.argv[1:]) - set(found):
        sys.exit(f"no benchmark is called {', '.join(unknown)}; choose from {', '.join(found)}")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    for name in sys.argv[1:] or found:
        # A process inherits its parent's peak memory, so one benchmark's would show in the next.
        with ProcessPoolExecutor(1) as fresh:
            measured = fresh.submit(measure, name).result()
        rows = [
            [
                row["case"],
                f"{float(format(row['measured'], '.3g')):,g} {row['unit']}",
                against_target(row),
                row["detail"],
            ]
            for row in measured
        ]
        table = markdown_table(["Case", "Measured", "Target", "Detail"], rows)
        print(f"\n## {name}\n\n{table}", flush=True)


if __name__ == "__main__":
    main()
