// Draws the figures with sliders. Every plotted number comes from the library, by way of the page.
(() => {
  const BLUE = "var(--tested)", INK = "var(--pst-color-text-base)", GRID = "#8884";

  function add(parent, tag, attributes = {}, text = "") {
    const inSvg = tag === "svg" || parent instanceof SVGElement;
    const node = inSvg
      ? document.createElementNS("http://www.w3.org/2000/svg", tag)
      : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
    return parent.appendChild(node);
  }

  // Axes that fill `svg`; each axis is a title and its ticks, the outer two being its limits.
  function axes(svg, [xTitle, xTicks], [yTitle, yTicks]) {
    const width = svg.clientWidth, left = 54, top = 30, bottom = 270, right = width - 12;
    svg.replaceChildren();
    const scale = (ticks, from, to) => (value) =>
      from + ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (to - from);
    const x = scale(xTicks, left, right), y = scale(yTicks, bottom, top);
    const text = (words, at, anchor = "middle") =>
      add(svg, "text", { ...at, "text-anchor": anchor }, words);
    for (const tick of xTicks) {
      add(svg, "path", { d: `M${x(tick)} ${top}V${bottom}`, stroke: GRID });
      text(tick, { x: x(tick), y: bottom + 17 });
    }
    for (const tick of yTicks) {
      add(svg, "path", { d: `M${left} ${y(tick)}H${right}`, stroke: GRID });
      text(tick, { x: left - 6, y: y(tick) + 4 }, "end");
    }
    text(xTitle, { x: (left + right) / 2, y: bottom + 36 });
    text(yTitle, { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` });
    // A nested <svg> clips what is drawn in it.
    const size = { width: right - left, height: bottom - top };
    const viewBox = `${left} ${top} ${size.width} ${size.height}`;
    const area = add(svg, "svg", { x: left, y: top, ...size, viewBox });
    let legend = 4;
    return {
      line(xs, ys, label, stroke, dashes = "none") {
        const style = { fill: "none", stroke, "stroke-width": 2, "stroke-dasharray": dashes };
        add(area, "polyline", { points: xs.map((v, i) => [x(v), y(ys[i])]).join(" "), ...style });
        add(svg, "path", { d: `M${legend} 12h20`, ...style });
        legend += 38 + text(label, { x: legend + 24, y: 16 }, "start").getComputedTextLength();
      },
      point: (u, v) =>
        add(svg, "circle", { cx: x(u), cy: y(v), r: 6, fill: "#D55E00", stroke: "white" }),
      tile: (u, v, du, dv, fill) =>
        add(area, "path", {
          d: `M${x(u - du / 2)} ${y(v - dv / 2)}H${x(u + du / 2)}V${y(v + dv / 2)}H${x(u - du / 2)}z`,
          fill,
          "shape-rendering": "crispEdges",
        }),
    };
  }

  // Each takes the controls' positions, draws, and returns the sentence to show.
  const DRAW = {
    "self-bounding"(svg, data, [family, shape]) {
      const plot = axes(svg, ["pricing error δ", [-2, -1, 0, 1, 2]], ["regret", [0, 0.5, 1, 1.5]]);
      const law = data.laws[family][shape];
      plot.line(data.offsets, law.regret, "exact regret", BLUE);
      plot.line(data.offsets, law.parabola, "bound Lδ²", INK, "6 4");
      return law.readout;
    },
    "trade-exponent"(svg, data, [p, beta, d]) {
      const plot = axes(
        svg,
        ["moment order p", [1, 1.25, 1.5, 1.75, 2]],
        ["exponent of T", [0, 0.25, 0.5, 0.75, 1]],
      );
      const orders = data.controls[0].values, smooth = data.smooth[beta][d];
      plot.line(orders, smooth, "smooth market", BLUE);
      plot.line(orders, data.linear, "linear market", INK, "6 4");
      plot.point(orders[p], smooth[p]);
      return `The exponent is ${smooth[p].toFixed(3)} in this smooth market, ` +
        `and ${data.linear[p].toFixed(3)} in a linear one.`;
    },
    "phase-diagram"(svg, data, [p, q, m]) {
      const plot = axes(svg, ["margin m", [0, 2, 4, 6, 8]], ["growth p", [1, 2, 3, 4, 5, 6]]);
      const [growths, , margins] = data.controls.map((control) => control.values);
      const steps = [margins, growths].map((values) => values[1] - values[0]);
      data.shade[q].forEach((row, i) =>
        row.forEach((shade, j) => plot.tile(margins[j], growths[i], ...steps, data.colors[shade])),
      );
      plot.line(margins, data.critical[q], "critical line p = q(m + 1)", "#D55E00");
      plot.point(margins[m], growths[p]);
      const regime = data.regimes[data.regime[q][p][m]];
      return `Regret falls with exponent ${data.exponent[q][p][m].toFixed(3)}: ${regime}.`;
    },
  };

  function control(figure, { label, values, start }) {
    const row = add(figure, "label");
    add(row, "span", {}, label);
    if (typeof values[0] === "string") {
      const menu = add(row, "select");
      values.forEach((name, index) => add(menu, "option", { value: index }, name));
      return menu;
    }
    const slider = add(row, "input", { type: "range", min: 0, max: values.length - 1 });
    const shown = add(row, "output", {}, start);
    slider.value = values.indexOf(start);
    slider.addEventListener("input", () => (shown.textContent = values[slider.value]));
    return slider;
  }

  function explore(figure) {
    const data = JSON.parse(figure.querySelector("script").textContent);
    const svg = add(figure, "svg", { height: 312, role: "img", "aria-label": data.alt });
    const readout = add(figure, "p", { class: "readout", "aria-live": "polite" });
    const inputs = data.controls.map((spec) => control(figure, spec));
    add(figure, "figcaption", {}, data.caption);
    const redraw = () => {
      const positions = inputs.map((input) => Number(input.value));
      readout.textContent = DRAW[figure.dataset.explorer](svg, data, positions);
    };
    figure.addEventListener("input", redraw);
    window.addEventListener("resize", redraw);
    redraw();
  }

  document.addEventListener("DOMContentLoaded", () =>
    document.querySelectorAll("figure.explorer").forEach(explore),
  );
})();
