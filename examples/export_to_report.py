"""From a historian's export to a report, with no labels, no known baseline and no separate fit."""

from pathlib import Path

import pandas as pd

import tefd_bayes as tb

# An export as a German historian writes it: a good week, then a day that goes wrong.
data = tb.datasets.load_sample()
history = pd.concat([data.train[0].table, data.test[3].table])
history.to_csv("export.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")

table = tb.read_table("export.csv")
report = tb.report.build_report(table)
print(report)

for name in ["report.html", "events.csv"]:
    report.save(name)
    print("Wrote", Path(name).resolve())
