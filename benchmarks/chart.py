"""Draws docs/speed.svg from the JSON of a run: python benchmarks/chart.py run.json docs/speed.svg"""

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

COLORS = {"cleanlab": "#52606d", "batched": "#9aa5b1", "NumPy": "#cbd2d9", "cl_fast": "#b4432f", "one read": "#2f7ab4"}

runs = json.loads(Path(sys.argv[1]).read_text())["benchmarks"]
rows = [row for run in runs for title, row in run["extra_info"].items() if title.startswith("Time in memory")]
matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "cl_fast", "font.size": 9}
figure = Figure((8, 3), layout="constrained")
axes = figure.subplots()
for offset, (name, color) in enumerate(COLORS.items()):
    times = [row["cl_fast ms"] * float(str(row.get(name, 1)).split()[0].replace(",", "")) for row in rows]
    axes.bar([index + (offset - 2) / 6 for index in range(len(rows))], times, 1 / 6.5, color=color, label=name)
axes.set(yscale="log", ylabel="milliseconds (log scale; lower is better)")
axes.set_xticks(range(len(rows)), [row["input"] for row in rows])
axes.yaxis.set_major_formatter("{x:,g}")
axes.spines[["top", "right"]].set_visible(False)
figure.legend(loc="outside upper center", ncols=5, frameon=False)
figure.savefig(sys.argv[2], metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
