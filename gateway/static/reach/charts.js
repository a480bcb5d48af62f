"use strict";

// Chart.js comes with the theme.
{
  const source = document.getElementById("chart-data");
  const colours = { succeeded: "#14b8a6", failed: "#ef4444", miscalled: "#f59e0b", refused: "#9ca3af" };
  const ink = "#8b93a1";

  const draw = (id, type, labels, datasets, y = {}) => {
    const canvas = document.getElementById(id);
    const unit = canvas.dataset.unit ?? "";
    const stacked = type === "bar";
    const amount = (value) => value.toLocaleString() + unit;
    new Chart(canvas, {
      type,
      data: { labels, datasets },
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "index", intersect: false },
        plugins: {
          legend: { display: stacked, position: "bottom", labels: { color: ink, boxWidth: 10, boxHeight: 10 } },
          tooltip: { callbacks: stacked ? {} : { label: (item) => amount(item.raw ?? "–") } },
        },
        scales: {
          x: { stacked, grid: { display: false }, ticks: { color: ink, maxRotation: 0, maxTicksLimit: stacked ? 8 : 4 } },
          y: {
            stacked,
            border: { display: false },
            grid: { color: "#8b93a126" },
            ticks: { color: ink, precision: 0, maxTicksLimit: 5, callback: amount },
            ...y,
          },
        },
      },
    });
  };

  const line = (data, colour) => [
    { data, borderColor: colour, pointBackgroundColor: colour, backgroundColor: `${colour}1f`, fill: "start", borderWidth: 2, pointRadius: 1.5, clip: false },
  ];

  if (source) {
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    const { labels, calls, success, latency } = JSON.parse(source.textContent);
    const bars = Object.entries(calls).map(([outcome, [label, data]]) => ({
      label,
      data,
      backgroundColor: colours[outcome],
      maxBarThickness: 36,
    }));
    draw("chart-calls", "bar", labels, bars);
    draw("chart-success", "line", labels, line(success, colours.succeeded), { max: 100, suggestedMin: 80 });
    draw("chart-latency", "line", labels, line(latency, "#6366f1"), { beginAtZero: true });
  }
}
