"""Find a step, a drift and a rise in noise in three sensors, and draw them."""

import pandas as pd

import tefd_bayes as tb
from tefd_bayes.datasets.synthetic import make_changes

flow = make_changes(900, [250, 700], steps=[-4, 4], correlation=0.5, random_state=0)
temperature = make_changes(900, [250], slopes=[0, 0.02], random_state=1)
vibration = make_changes(900, [520], spreads=[1, 3], random_state=2)
table = pd.DataFrame(
    {
        "flow": 120 + flow.values,
        "temperature": 65 + 0.3 * temperature.values,
        "vibration": 2 + 0.05 * vibration.values,
    },
    pd.date_range("2026-03-14", periods=900, freq="min"),
)

result = tb.segment(table)
print(result.to_frame()[["onset_time", "onset_low", "onset_high", "sensor", "kind", "p_change"]])
result.plot().savefig("segmentation.png")
