"""Everyday plant situations on a simulated air compressor, for the benchmarks and the tests.

Rows are 10 minutes apart. A bearing can run hot, and the aftercooler can foul.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import tefd_bayes as tb

DAY = 144
N_ROWS, BASELINE, ONSET = 49 * DAY, 21 * DAY, 37 * DAY + 40
ROWS = np.arange(N_ROWS)
TIMES = pd.date_range("2026-02-02", periods=N_ROWS, freq="10min")


def between(first_day, last_day):
    return (first_day * DAY <= ROWS) & (last_day * DAY > ROWS)


FAULT = (ROWS >= ONSET) & (ROWS < ONSET + 4 * DAY)


def following(signal, rows):
    """A first-order lag with this time constant."""
    rate = 1 - np.exp(-1 / rows)
    return signal[0] + lfilter([rate], [1, rate - 1], signal - signal[0])


def swings(rng, rows):
    """Noise of unit variance with this time constant."""
    return following(np.r_[0, rng.normal(size=2 * N_ROWS)], rows)[-N_ROWS:] * np.sqrt(2 * rows)


def compressor(rng, load, ambient, friction=0.0, fouling=0.0):
    suction, ratio = 2 + 0.08 * swings(rng, 120), 1 + 2.5 * load**1.5
    heating = (ambient + 273) * (ratio**0.28 - 1)
    readings = {
        "flow": (450 * load * suction * 288 / (ambient + 273), 6),
        "suction": (suction, 0.01),
        "discharge": (suction * ratio, 0.03),
        "amps": (12 + 80 * load**1.7, 0.7),
        "vibration": (0.6 + 1.5 * np.sqrt(load), 0.1),
        "ambient": (ambient, 0.2),
        "gas": (following(ambient + heating, 3), 0.5),
        "bearing": (
            following(10 + 0.8 * ambient + 30 * load**1.3 + 5 * friction * (load > 0.1), 6),
            0.3,
        ),
        "outlet": (following(ambient + heating * (0.12 + 0.1 * load) * (1 + fouling / 4), 4), 0.25),
    }
    noisy = {tag: rng.normal(value, noise) for tag, (value, noise) in readings.items()}
    return pd.DataFrame(noisy, TIMES)


class Situation(NamedTuple):
    table: pd.DataFrame
    culprit: str = "bearing"
    faulty: np.ndarray = FAULT
    unscored: np.ndarray = between(37, 42)


def situations(seed):
    """Return each situation by name."""
    rng = np.random.default_rng(seed)
    steady, varying = 0.8 + 0.01 * swings(rng, 20), 0.8 + 0.04 * swings(rng, 200)
    indoors = 18 + 0.3 * swings(rng, 30)
    outdoors = 14 - 4 * np.cos(2 * np.pi * ROWS / DAY) + 2 * swings(rng, 300)
    by_day, a_on_duty, phase = ROWS % DAY < 100, ROWS // (2 * DAY) % 2 == 1, ROWS % 30 / 30

    def plant(load=steady, ambient=indoors, **faults):
        return compressor(rng, np.abs(following(load, 1)), ambient, **faults)

    grades = np.array([0.55, 0.95, 0.7])[ROWS // DAY % 3]
    decline = np.maximum(ROWS / DAY - 26, 0) / 14
    spring = outdoors + 12 * np.maximum(ROWS - BASELINE, 0) / (N_ROWS - BASELINE)
    twins = [
        plant(steady * a_on_duty, outdoors),
        plant(steady * ~a_on_duty, outdoors, friction=FAULT),
    ]
    samples = np.where(ROWS % 48 == 40, rng.normal(7 + 2 * FAULT, 0.2), np.nan)
    trends = {f"level {k}": ROWS / 500 + 0.3 * swings(rng, 400) for k in range(3)}
    faint, metered = plant().assign(**trends), plant(friction=FAULT)
    faint["vibration"] += 0.1 * FAULT
    metered["total"] = (metered["flow"].cumsum() / 6).round() % 500_000
    metered["wind"] = rng.normal(10 + 30 * swings(rng, 200), 2) % 360
    archive = plant(varying, outdoors, friction=FAULT)
    archive = archive.mask(rng.random(archive.shape) < 0.8).interpolate(limit_direction="both")
    first = between(33, 37) | between(37, 41) | FAULT
    return {
        "steady": Situation(plant(friction=FAULT)),
        "slow fouling": Situation(
            plant(varying, outdoors, fouling=decline), "outlet", between(38, 49), between(26, 49)
        ),
        "three grades": Situation(plant(grades, outdoors, fouling=FAULT), "outlet"),
        "stops at night": Situation(
            plant(steady * by_day, outdoors, friction=FAULT), faulty=FAULT & by_day
        ),
        "a warm spring": Situation(plant(varying, spring, friction=FAULT)),
        "duty and standby": Situation(
            twins[0].add_suffix(" A").join(twins[1].add_suffix(" B")),
            "bearing B",
            FAULT & ~a_on_duty,
        ),
        "a fault in the baseline": Situation(plant(friction=2 * between(8, 8.4) + FAULT)),
        "a faint step among trends": Situation(faint, "vibration", FAULT & between(38, 42)),
        "a switch that never tripped": Situation(plant().assign(leak=1 * FAULT), "leak"),
        "a counter and an angle": Situation(metered),
        "lab values": Situation(plant().assign(ph=samples), "ph"),
        "held lab values": Situation(plant().assign(ph=samples).ffill(), "ph"),
        "an interpolated archive": Situation(archive),
        "batches": Situation(plant(np.where(phase < 0.7, 0.4 + 0.8 * phase, 0.2), friction=FAULT)),
        "a second fault": Situation(plant(friction=2 * first, fouling=FAULT), "outlet", first),
    }


def score(situation):
    """Fit on the baseline, and score the rest."""
    table, culprit = situation.table, situation.culprit
    faulty, unscored = situation.faulty[BASELINE:], situation.unscored[BASELINE:]
    found = tb.FaultMonitor().fit(table[:BASELINE]).diagnose(table[BASELINE:])
    flags = found.faults != "normal"
    return {
        "healthy flagged": flags[~faulty & ~unscored].mean(),
        "faulty flagged": flags[faulty].mean(),
        "right sensor": any(unscored[e.alarm] and e.sensors[:1] == [culprit] for e in found.events),
    }
