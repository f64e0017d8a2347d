"""Every step that the checker decided, checked again in Chromium through its Try it control.

Run ``make site`` first. Times are by the clock, from the click to the typeset verdict.
"""

import json
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "book" / "_ext"))

from serving import SITE, chromium, served

TRY_EVERY_STEP = """async () => {
  await MathJax.startup.promise;
  const results = [];
  for (const step of document.querySelectorAll(".step-proved, .step-refuted")) {
    const expected = step.matches(".step-proved") ? "proved" : "refuted";
    const box = step.querySelector(".try-it");
    if (!box) continue;
    step.querySelector(".try-toggle").click();
    const result = box.querySelector(".try-result"), start = performance.now();
    box.querySelector("form").requestSubmit();
    await new Promise(done => new MutationObserver(() => result.dataset.status && done())
      .observe(result, { attributes: true }));
    if (result.dataset.status === "unavailable") throw Error("the checker does not load");
    const seconds = (performance.now() - start) / 1000;
    results.push({ step: step.id, expected, status: result.dataset.status, seconds });
  }
  return results;
}"""


def row(case, measured, unit, target, detail):
    return {"case": case, "measured": measured, "unit": unit, "target": target, "detail": detail}


def measure():
    records = json.loads((SITE / "ledger.json").read_text(encoding="utf-8"))
    decided = [record for record in records if record["evidence"] in ("proved", "refuted")]
    chapters = []
    with served() as address, chromium() as browser:
        for name in dict.fromkeys(record["page"].partition("#")[0] for record in decided):
            page = browser.new_page()  # with an empty cache
            page.goto(f"{address}/{name}")
            chapters.append(page.evaluate(TRY_EVERY_STEP))
            page.close()
    steps = [step for chapter in chapters for step in chapter]
    others = [f"{s['step']}: {s['status']}" for s in steps if s["status"] != s["expected"]]
    times = [[step["seconds"] for step in chapter] for chapter in chapters]
    first = [t for chapter in times for t in chapter[:1]]
    later = [t for chapter in times for t in chapter[1:]]
    return [
        row(
            "steps whose verdict differs in the browser",
            len(others),
            "steps",
            "<= 0",
            "; ".join([f"Of {len(steps)}", *others]),
        ),
        row(
            "first verdict on a page, median",
            statistics.median(first),
            "s",
            "<= 8",
            f"{len(first)} cold starts on loopback; slowest {max(first):.1f} s",
        ),
        row(
            "later verdicts, median",
            statistics.median(later),
            "s",
            "<= 0.5",
            f"{sum(t < 0.5 for t in later)} of {len(later)} in 0.5 s; slowest {max(later):.1f} s",
        ),
    ]
