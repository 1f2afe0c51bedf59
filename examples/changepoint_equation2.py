"""Redraw the experiment on equation 2 of the genetic-programming paper: a ramp between two levels.

The paper draws its noise from a uniform distribution without naming the bounds; here they are 0, 1.
"""

import matplotlib.pyplot as plt
import numpy as np

import tefd_bayes as tb

WINDOW = 24
t = np.arange(1, 61)
noise = np.diff(np.random.default_rng(0).uniform(size=61))
y = np.clip(0.1 * t - 1.5, 1, 2) + 0.1 * noise

figure, axes = plt.subplots(
    4, 4, figsize=(12, 6.5), sharex=True, height_ratios=[3, 2, 3, 2], layout="constrained"
)
tops, bottoms = axes[::2].ravel(), axes[1::2].ravel()
print("window    paper: P(change), peak    default: P(change), peak")
for start, top, bottom in zip((0, 5, 10, 15, 20, 25, 30, 36), tops, bottoms, strict=True):
    rows = slice(start, start + WINDOW)
    top.plot(t, y, color="black", lw=0.7)
    top.plot(t[rows], y[rows], color="tab:blue", lw=2.5)
    top.set_title(f"t = {start + 1} to {start + WINDOW}", fontsize="medium")
    bottom.set_ylim(0, 1)
    line = f"{start + 1:2}..{start + WINDOW}"
    for preset, colour in (("paper", "tab:blue"), (None, "tab:orange")):
        post = tb.fit_changepoint(y[rows], preset=preset)
        chances = post.p_change * post.pmf
        bottom.plot(t[rows], chances, color=colour, lw=1, label=preset or "default")
        line += f"{post.p_change:20.2f}{chances.max():7.2f}"
    print(line)

bottoms[0].legend(frameon=False)
plt.setp(axes[::2, 0], ylabel="y")
plt.setp(axes[1::2, 0], ylabel="P(onset)")
plt.setp(axes[-1], xlabel="t")
figure.savefig("equation2.png")
print("Wrote equation2.png")
