"""Change each formula in the library in turn, and report which derivation or test notices.

The chapters and the tests run as usual. When one first reads a formula, the process forks once for
each mutant of it that is still alive, and the copy carries on with the mutant in place. A mutant is
caught only by a failure, never by a time limit, and is called equivalent only if `check` proves it.
"""

import os
import signal
import sys
import tempfile
import threading
import traceback
from collections import Counter
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "book" / "_ext"))
import execution

os.environ.update(execution.kernel_environment(), MPLBACKEND="agg")

import pytest  # noqa: E402
import sympy as sp  # noqa: E402
from matplotlib import pyplot  # noqa: E402
from mutations import library_formulas, mutants  # noqa: E402

from fastrates import check, page  # noqa: E402
from fastrates.formula import Formula  # noqa: E402
from fastrates.proof.steps import StepFailed  # noqa: E402

# Most mutants fall within moments, so a first pass gives each only this many seconds of CPU.
GLANCE, PATIENCE = 2, 90


class Trial:
    def __init__(self, formulas, folder):
        self.formulas, self.folder = formulas, folder
        self.mutants = {name: mutants(formula.expr) for name, formula in formulas.items()}
        self.carrying = None

    def record(self, name, index):
        return self.folder / f"{name}-{index}"

    def alive(self, name):
        return [i for i in range(len(self.mutants[name])) if not self.record(name, i).exists()]

    def run(self, suite, seconds):
        """Run `suite(fail)` in a process of its own, with every live mutant tried along the way."""
        if not any(map(self.alive, self.formulas)):
            return
        if child := os.fork():
            if os.waitpid(child, 0)[1]:
                sys.exit("a chapter or test fails with no mutant in place")
            return
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        for name, formula in self.formulas.items():
            self._watch(formula, partial(self._split, name, seconds))
        try:
            suite(self._fail)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    @staticmethod
    def _watch(formula, on_first_use):
        class Watched(Formula):
            def __getattribute__(self, attribute):
                on_main = threading.current_thread() is threading.main_thread()
                if attribute in ("expr", "numeric") and on_main:
                    self.__class__ = Formula
                    on_first_use()
                return object.__getattribute__(self, attribute)

        formula.__class__ = Watched

    def _split(self, name, seconds):
        if self.carrying:
            return
        running = []
        for index in self.alive(name):
            if len(running) == os.cpu_count():
                os.waitpid(running.pop(0), 0)
            if child := os.fork():
                running.append(child)
                continue
            self.carrying = self.record(name, index)
            self.formulas[name].expr = self.mutants[name][index]
            vars(self.formulas[name]).pop("numeric", None)
            os.dup2(1, 2)
            signal.setitimer(signal.ITIMER_PROF, seconds)
            return
        for child in running:
            os.waitpid(child, 0)

    def _fail(self, catcher):
        if self.carrying:
            execution.write_whole(self.carrying, catcher)
        else:
            print(f"failed: {catcher}", file=sys.stderr, flush=True)
        os._exit(1)


def chapter(path, fail):
    os.chdir(path.parent)
    page.figure = lambda figure, *_, **__: pyplot.close(figure)
    namespace = {"__name__": "__main__"}
    for number, cell in enumerate(execution.code_cells(execution.read(path)), start=1):
        try:
            exec(cell.source, namespace)
        except StepFailed as error:
            fail(f"derivation: {path.stem}, {str(error).partition(': ')[0]}")
        except Exception:
            fail(f"chapter cell: {path.stem}, cell {number}")


def unit_tests(fail):
    class Listener:
        def pytest_runtest_logreport(self, report):
            if report.failed:
                fail(f"test: {report.nodeid}")

        pytest_collectreport = pytest_runtest_logreport

    os.chdir(execution.ROOT)
    options = ["--capture=no", "--tb=no", "-p", "no:cacheprovider", "-W", "ignore:.*fork"]
    pytest.main(["tests/trade", "tests/control", *options], plugins=[Listener()])


def main():
    wanted = sys.argv[1] if len(sys.argv) > 1 else ""
    formulas = {name: formula for name, formula in library_formulas().items() if wanted in name}
    chapters = [partial(chapter, path) for path in execution.chapters()]
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(formulas, Path(folder))
        for suites, seconds in [(chapters, GLANCE), ([unit_tests, *chapters], PATIENCE)]:
            for suite in suites:
                trial.run(suite, seconds)
        totals = Counter()
        for name, formula in formulas.items():
            print(f"\n{name} = {formula.expr}")
            for index, mutant in enumerate(trial.mutants[name]):
                if (record := trial.record(name, index)).exists():
                    outcome = record.read_text(encoding="utf-8")
                elif check(sp.Eq(mutant, formula.expr), formula.where).status == "proved":
                    outcome = "equivalent: proved equal on the domain"
                else:
                    outcome = "SURVIVED"
                totals[outcome.partition(":")[0]] += 1
                print(f"  {mutant}\n      {outcome}")
    counts = ", ".join(f"{kind} {count}" for kind, count in totals.most_common())
    print(f"\n{totals.total()} mutants of {len(formulas)} formulas: {counts}")
    sys.exit(1 if totals["SURVIVED"] else 0)


if __name__ == "__main__":
    main()
