// Draws each <figure data-chart> from the JSON inside it, and works its controls.
// It imports nothing, because a report holds it inline.

const darkMode = matchMedia("(prefers-color-scheme: dark)");
const touch = matchMedia("(pointer: coarse)");

const CONFIG = {
  displaylogo: false,
  doubleClick: "reset",
  modeBarButtons: [["toImage", "resetScale2d"]],
  showSendToCloud: false,
  toImageButtonOptions: { scale: 2 },
  typesetMath: false,
};

const digits = (number) => (number === null ? "—" : String(Number(number.toPrecision(3))));

class Chart {
  constructor(element, { figure, dark, yAxes }) {
    Object.assign(this, { element, figure, dark, yAxes });
    this.plot = element.querySelector(".plot");
    this.plot.style.minHeight = `${figure.layout.height}px`;
    element.addEventListener("input", (event) => this.respond(event.target.name));
  }

  control(name) {
    return this.element.querySelector(`[name="${name}"]`);
  }

  respond() {
    this.draw();
  }

  /** A copy of a part of a figure, which Plotly may write to, in the colours of the page. */
  themed(part) {
    const recolour = (key, value) =>
      darkMode.matches && key.endsWith("color") ? (this.dark[value] ?? value) : value;
    return JSON.parse(JSON.stringify(part), recolour);
  }

  decorate({ data, layout }) {
    if (!this.yAxes) return;
    const log = this.control("log").checked;
    layout.yaxis = this.themed(log ? this.yAxes.log : this.yAxes.linear);
    for (const trace of data) trace.visible = !log || trace.name !== "Off the scale";
  }

  async draw() {
    const figure = this.themed(this.figure);
    const { layout } = figure;
    layout.width = this.plot.clientWidth;
    // On a touch screen, dragging must scroll the page.
    if (touch.matches) layout.dragmode = false;
    if (layout.width < 480) {
      layout.font.size = 11;
      layout.legend.font = { size: 10 };
      layout.legend.x = -0.18;
      layout.height += 30;
    }
    this.decorate(figure);
    await Plotly.react(this.plot, { ...figure, config: CONFIG });
    this.element.dataset.drawn = "";
  }
}

/** The fits, with a slider over the grid and another that moves x₀. */
class Explorer extends Chart {
  constructor(element, content) {
    super(element, content);
    this.stops = content.stops;
    this.stop = this.wanted;
  }

  get wanted() {
    return this.stops[this.control("stop").valueAsNumber];
  }

  respond(name) {
    return name === "stop" ? this.follow() : this.draw();
  }

  /** Catches up with the slider, one request at a time, skipping the stops it has passed. */
  async follow() {
    if (this.following) return;
    this.following = true;
    try {
      while (this.stop !== this.wanted) {
        const stop = this.wanted;
        this.figure = stop.figure ?? (await this.fetchFigure(stop.url));
        this.stop = stop;
        await this.draw();
      }
    } catch (error) {
      this.control("terms").textContent = `Could not load this setting: ${error.message}`;
    } finally {
      this.following = false;
    }
  }

  async fetchFigure(url) {
    const response = await fetch(url);
    if (!response.ok) throw new Error(response.statusText);
    return response.json();
  }

  decorate({ data, layout }) {
    this.control("setting").textContent = this.stop.label;
    this.control("stop").ariaValueText = this.stop.label;
    const terms = data.filter((trace) => trace.meta === "term");
    if (!terms.length) {
      this.control("terms").textContent = "This setting has no fits.";
      return;
    }
    this.places = terms[0].x;
    const at = Math.round(this.control("x0").valueAsNumber * (this.places.length - 1));
    const x = this.places[at];
    const line = { color: layout.font.color, width: 1.5, dash: "dot" };
    layout.shapes = [{ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line }];
    this.control("place").textContent = this.control("x0").ariaValueText = `x₀ = ${digits(x)}`;
    this.control("terms").replaceChildren(...terms.map((term) => reading(term, at)));
  }

  async draw() {
    await super.draw();
    this.plot.removeAllListeners("plotly_click");
    this.plot.on("plotly_click", ({ points }) => {
      this.control("x0").value = points[0].pointIndex / (this.places.length - 1);
      this.draw();
    });
  }
}

function reading(term, at) {
  const [entry, swatch, figure] = ["span", "span", "b"].map((tag) => document.createElement(tag));
  swatch.className = "swatch";
  swatch.style.background = term.line.color;
  figure.textContent = digits(term.y[at]);
  entry.append(swatch, `${term.name} `, figure);
  return entry;
}

for (const element of document.querySelectorAll("figure[data-chart]")) {
  const content = JSON.parse(element.querySelector("script").textContent);
  const chart = new (content.stops ? Explorer : Chart)(element, content);
  let width = 0;
  // An observer also reports the first size, which is what first draws the chart.
  new ResizeObserver(() => {
    if (width === chart.plot.clientWidth) return;
    width = chart.plot.clientWidth;
    setTimeout(() => chart.draw());
  }).observe(chart.plot);
  darkMode.addEventListener("change", () => chart.draw());
}

for (const best of document.querySelectorAll(".long .best")) {
  const box = best.closest(".long");
  box.scrollTop = best.offsetTop - box.clientHeight / 2;
}
