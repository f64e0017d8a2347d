// "Try it": a claim as editable text, checked in the reader's browser by try-worker.js.
// Whatever a reader types or a link carries reaches the page as text, and never as markup.
(() => {
  const here = document.currentScript.src;
  // Twice the library's own budget, as WebAssembly is about that much slower.
  const SECONDS = 15;
  const GRACE = 2;

  function add(parent, tag, properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  // One worker serves the page, and one claim at a time. It starts at the first use.
  const checker = {
    worker: null,
    ready: false,
    job: null,

    // Resolves to a verdict, whose status may also be "mistake", "stopped" or "unavailable".
    ask(source, onProgress) {
      if (this.job) this.stop("stopped", "another claim was checked");
      return new Promise((resolve) => {
        this.job = { source, onProgress, resolve };
        if (this.ready) this.send();
        else this.start();
      });
    },

    start() {
      if (location.protocol === "file:") return this.stop("unavailable", "this is a file");
      this.job.onProgress(0, "Loading the checker");
      this.worker = new Worker(new URL("try-worker.js", here), { type: "module" });
      this.worker.onmessage = ({ data }) => {
        if (data.verdict) this.finish(data.verdict);
        else if (data.unavailable) this.stop("unavailable", data.unavailable);
        else if (data.ready) this.send();
        else this.job?.onProgress(data.progress, data.doing);
      };
      this.worker.onerror = (event) => {
        event.preventDefault();
        if (this.ready) this.stop("undecided", "it is too much for the browser");
        else this.stop("unavailable", event.message);
      };
    },

    send() {
      this.ready = true;
      this.job.onProgress(null, "Checking");
      this.job.timer = setTimeout(
        () => this.stop("undecided", `the budget of ${SECONDS} seconds ran out`),
        1000 * (SECONDS + GRACE),
      );
      this.worker.postMessage({ source: this.job.source, seconds: SECONDS });
    },

    finish(verdict) {
      clearTimeout(this.job?.timer);
      this.job?.resolve(verdict);
      this.job = null;
    },

    stop(status, method) {
      if (this.worker) this.worker.onmessage = this.worker.onerror = null;
      this.worker?.terminate();
      Object.assign(this, { worker: null, ready: false });
      this.finish({ status, method });
    },
  };

  function python({ claim, where, integers }) {
    const quote = JSON.stringify;
    const lines = [quote(claim), `where=[${where.map((line) => quote(line)).join(", ")}]`];
    if (integers) lines.push(`integers=${quote(integers)}`);
    const call = lines.map((line) => `    ${line},\n`).join("");
    return `from fastrates import check\n\nverdict = check(\n${call})\nprint(verdict)`;
  }

  function link({ claim, where, integers }) {
    const url = new URL("../book/checking.html#check-a-conjecture-of-your-own", here);
    url.search = new URLSearchParams({ claim, where: where.join("\n"), integers });
    return url.href;
  }

  function linked() {
    const given = new URLSearchParams(location.search);
    const [claim, where, integers] = ["claim", "where", "integers"].map((k) => given.get(k) ?? "");
    return { claim, where: where.split("\n"), integers };
  }

  // Append words around $TeX$, and return the formulas. All TeX here is the checker's own.
  function addProse(line, prose) {
    return prose.split("$").flatMap((text, index) => {
      if (index % 2) return add(line, "span", { className: "math", textContent: `\\(${text}\\)` });
      line.append(text);
      return [];
    });
  }

  const typeset = (formulas) => window.MathJax?.typesetPromise?.(formulas);

  function showVerdict(result, { status, claim, values = "", method }) {
    const display = { className: "math", textContent: `\\[${claim}\\]` };
    const formulas = claim ? [add(result, "div", display)] : [];
    const line = add(result, "p");
    add(line, "strong", { className: `evidence is-${status}`, textContent: status });
    formulas.push(...addProse(line, ` ${values}`));
    line.append(`${["proved", "refuted"].includes(status) ? "Method" : "Reason"}: ${method}.`);
    return typeset(formulas);
  }

  function showFallback(result, source, cause) {
    console.warn("The checker could not load:", cause);
    const line = add(result, "p");
    line.append("The checker could not load here. To get it in the page, run ");
    add(line, "code", { textContent: "make serve" });
    line.append(" in the repository and open the address that it prints. Or install the library ");
    line.append("there with ");
    add(line, "code", { textContent: "pip install ." });
    line.append(" and paste this into Python:");
    add(result, "pre", { textContent: python(source) });
  }

  function field(form, label, value, placeholder) {
    const row = add(form, "label");
    add(row, "span", { textContent: label });
    const input = add(row, "textarea", { value, placeholder, rows: 1, spellcheck: false });
    input.setAttribute("autocapitalize", "off");
    return input;
  }

  // Fill `box` with a form that starts from `original`, and return the form.
  function open(box, original) {
    const form = add(box, "form");
    if (original.legend) typeset(addProse(add(form, "p"), original.legend));
    const claim = field(form, "Claim", original.claim, "log(1 + x) <= x");
    const where = field(form, "Hypotheses, one to a line", original.where.join("\n"), "x > -1");
    const integers = field(form, "Names that are integers", original.integers, "n k");
    claim.required = true;
    const source = () => ({
      claim: claim.value,
      where: where.value.split("\n").filter((line) => line.trim()),
      integers: integers.value.trim(),
      witness: original.witness,
      vacuous: original.vacuous,
      edited: where.value !== original.where.join("\n"),
    });

    const buttons = add(form, "div", { className: "try-buttons" });
    const button = (textContent, onclick) =>
      add(buttons, "button", { type: onclick ? "button" : "submit", textContent, onclick });
    const check = button("Check");
    const stop = button("Stop", () => checker.stop("stopped", "you stopped it"));
    if (original.claim) {
      button("Reset", () => {
        [claim.value, integers.value] = [original.claim, original.integers];
        where.value = original.where.join("\n");
        edited();
      });
    }
    const share = add(buttons, "a", { textContent: "Link to this claim" });
    const syntax = new URL("../book/checking.html#what-you-can-type", here);
    add(buttons, "a", { textContent: "What you can type", href: syntax });
    const result = add(form, "div", { className: "try-result", role: "status" });
    let asked = "";

    function edited() {
      share.href = link(source());
      result.classList.toggle("is-stale", asked !== JSON.stringify(source()));
      for (const input of [claim, where, integers]) {
        input.style.height = "auto";
        input.style.height = `${input.scrollHeight + 2}px`;
      }
    }

    form.onsubmit = async (event) => {
      event.preventDefault();
      if (check.disabled) return;
      const sent = source();
      [asked, check.disabled, stop.hidden] = [JSON.stringify(sent), true, false];
      edited();
      delete result.dataset.status;
      window.MathJax?.typesetClear?.([result]);
      result.replaceChildren();
      const bar = add(result, "progress", { ariaLabel: "Progress" });
      const words = add(result, "span");
      const verdict = await checker.ask(sent, (share, doing) => {
        if (share === null) bar.removeAttribute("value");
        else bar.value = share;
        if (words.textContent !== `${doing}…`) words.textContent = `${doing}…`;
      });
      result.replaceChildren();
      if (verdict.status === "unavailable") showFallback(result, sent, verdict.method);
      else if (verdict.status === "mistake") add(result, "pre", { textContent: verdict.method });
      else await showVerdict(result, verdict);
      [result.dataset.status, check.disabled, stop.hidden] = [verdict.status, false, true];
    };
    form.oninput = edited;
    form.onkeydown = (event) => {
      const submits = event.ctrlKey || event.metaKey || [claim, integers].includes(event.target);
      if (event.key !== "Enter" || !submits) return;
      event.preventDefault();
      form.requestSubmit();
    };
    stop.hidden = true;
    edited();
    return form;
  }

  for (const box of document.querySelectorAll(".try-it[data-source]")) {
    const line = box.parentElement.querySelector(":scope > .step-detail p") ?? box;
    const toggle = add(line, "button", { className: "try-toggle", textContent: "Try it" });
    let form;
    toggle.ariaExpanded = false;
    toggle.onclick = () => {
      if (form) form.hidden = !form.hidden;
      else form = open(box, JSON.parse(box.dataset.source));
      toggle.ariaExpanded = !form.hidden;
    };
  }

  for (const box of document.querySelectorAll(".try-it.conjecture")) {
    box.replaceChildren();
    const source = linked();
    const form = open(box, source);
    if (source.claim) form.requestSubmit();
  }
})();
