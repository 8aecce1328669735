// Draws each figure that the server put into the page.
{
  const settings = { responsive: true, displayModeBar: false, showTips: false };
  const touch = matchMedia("(pointer: coarse)");

  const themed = (json) => {
    const style = getComputedStyle(document.documentElement);
    return JSON.parse(json, (key, value) => {
      const name = /color$|^family$/.test(key) && /^var\((.+)\)$/.exec(value)?.[1];
      return name ? style.getPropertyValue(name).trim() : value;
    });
  };

  const draw = async (source) => {
    const chart = document.getElementById(source.dataset.chart);
    const { data, layout } = themed(source.textContent);
    chart.parentElement.classList.toggle("blank", !data.length);
    if (!data.length) return Plotly.purge(chart);
    // On a phone, a finger on the chart should scroll the page.
    if (touch.matches) layout.dragmode = false;
    await Plotly.react(chart, data, layout, settings);
    chart.removeAllListeners("plotly_click");
    chart.on("plotly_click", ({ points: [point] }) => {
      if (point.customdata) location.assign(point.customdata);
    });
  };

  const drawAll = () => document.querySelectorAll("[data-chart]").forEach(draw);
  drawAll();
  addEventListener("redraw", drawAll);
}
