"""The closed loop of ``tep-studio``, stepped in compiled code.

The plant's equations, the loop pairings and the gains are that package's. Its own runner spends
nearly all its time in Python between calls to the plant, so the same steps are taken here instead.
"""

import ctypes
from typing import Any

import numpy as np

from tefd_bayes._shared.jit import kernel

STEP_HOURS = 0.0005
STEPS_PER_ROW = 100
N_MEASURED, N_VALVES, N_DISTURBANCES = 41, 12, 28

_LOOP = np.dtype(
    [(name, float) for name in ("gain", "reset", "low", "high", "setpoint", "output", "error")]
    + [("sensor", np.int64), ("valve", np.int64)]
)
# Rows of the loop table. The seven flow loops follow, in the order of their ratios r1 to r7.
_PRODUCTION, _REACTOR_LEVEL, _PRESSURE, _SEPARATOR_LEVEL, _STRIPPER_LEVEL = range(5)
_SEPARATOR_TEMPERATURE, _REACTOR_TEMPERATURE, _A_SHARE, _A_PLUS_C, _FLOWS = range(5, 10)
_STEPS_PER_ANALYSIS = 200
_FEED_A, _FEED_C, _PRODUCT_G = 22, 24, 39


def run_closed_loop(disturbances: np.ndarray, seed: int) -> np.ndarray:
    """Return the 41 measurements and 12 valves at the end of each row's three minutes.

    `disturbances` has 28 flags for each row. The result is shorter if the plant trips.
    """
    from tep_studio import TennesseeEastmanProcess
    from tep_studio.control.registry import RICKER_MODE1
    from tep_studio.simulation.native import ffi

    plant = TennesseeEastmanProcess(ms_flag=0)  # without the extra outputs, which we do not keep
    measured, _ = plant.reset(seed=seed)
    nominal = RICKER_MODE1.nominal
    ratios = np.array([nominal.ratios[f"r{i}"] for i in range(1, 8)])
    ratios[1] = np.polyval(nominal.p2_coeffs, measured[_PRODUCT_G])
    ratios[2] = np.polyval(nominal.p3_coeffs, measured[_PRODUCT_G])
    pointer, number = ctypes.c_void_p, ctypes.c_double
    functions = (
        _plant_function("tep_set_inputs", None, pointer, pointer),
        _plant_function("tep_derivatives", ctypes.c_int, number, pointer, pointer),
        _plant_function("tep_outputs", ctypes.c_int, number, *[pointer] * 6),
        _plant_function("tep_shutdown_code", number),
    )
    handle = int(ffi.cast("uintptr_t", plant.kernel._handle))
    controller = (_loop_table(RICKER_MODE1, plant.schema, measured), ratios, np.array(nominal.u0))
    rows = np.empty((len(disturbances), N_MEASURED + N_VALVES))
    flags = np.ascontiguousarray(disturbances, dtype=float)
    return rows[: _run(*functions, handle, plant.state, measured, controller, flags, rows)]


def _plant_function(name: str, result: Any, *arguments: Any) -> Any:
    """Return a C function of the plant in the form that numba can call."""
    from tep_studio.simulation.native import ffi, lib

    address = int(ffi.cast("uintptr_t", ffi.addressof(lib, name)))
    return ctypes.CFUNCTYPE(result, ctypes.c_size_t, *arguments)(address)


def _loop_table(strategy: Any, schema: Any, measured: np.ndarray) -> np.ndarray:
    """Return the PI loops, each set to hold its first measurement."""
    names = ["production", "reactor_level", "reactor_pressure", "separator_level"]
    names += ["stripper_level", "separator_temperature", "reactor_temperature", "ya", "yac"]
    specs = [getattr(strategy, name) for name in names]
    specs += sorted(strategy.feed_loops, key=lambda spec: spec.ratio_key)
    valves = list(schema.names("manipulated_variables"))
    loops = np.zeros(len(specs), dtype=_LOOP)
    for loop, spec in zip(loops, specs, strict=True):
        driven = spec.mv if spec in strategy.feed_loops else spec.drives
        loop["gain"], loop["reset"] = spec.kc, spec.ts_hours / spec.ti_hours
        loop["low"], loop["high"], loop["output"] = spec.lo, spec.hi, spec.x0
        loop["sensor"] = schema.index("measurements", spec.pv) if spec.pv else -1
        loop["valve"] = valves.index(driven) if driven in valves else -1
        loop["setpoint"] = measured[loop["sensor"]]
    a_plus_c = measured[_FEED_A] + measured[_FEED_C]
    loops["setpoint"][[_A_SHARE, _A_PLUS_C]] = 100 * measured[_FEED_A] / a_plus_c, a_plus_c
    return loops


@kernel
def _increment(loop: Any, value: float) -> float:
    error = loop.setpoint - value
    change = loop.gain * (error - loop.error + loop.reset * error)
    loop.error = error
    return change


@kernel
def _control(controller: Any, measured: np.ndarray, analysed: bool) -> None:
    """Move the valves by one step of Ricker's decentralised strategy."""
    loops, ratios, valves = controller
    if analysed:
        a_plus_c = measured[_FEED_A] + measured[_FEED_C]
        more_a = _increment(loops[_A_SHARE], 100 * measured[_FEED_A] / a_plus_c)
        ratios[0] += more_a
        ratios[3] += _increment(loops[_A_PLUS_C], a_plus_c) - more_a
    for i in range(len(loops)):  # outer loops come before those whose setpoints they move
        loop = loops[i]
        if loop.sensor < 0:
            continue
        if i == _SEPARATOR_TEMPERATURE:
            loop.setpoint = loops[_REACTOR_LEVEL].output
        elif i >= _FLOWS:
            loop.setpoint = ratios[i - _FLOWS] * (100 + loops[_PRODUCTION].output)
        moved = loop.output + _increment(loop, measured[loop.sensor])
        loop.output = min(max(moved, loop.low), loop.high)
        if loop.valve >= 0:
            valves[loop.valve] = loop.output
        elif _PRESSURE <= i <= _STRIPPER_LEVEL:
            ratios[4 + i - _PRESSURE] = loop.output


@kernel
def _runge_kutta(
    derivatives: Any, plant: int, time: float, state: np.ndarray, work: np.ndarray
) -> None:
    trial, slope, total = work[0], work[1], work[2]
    for i in range(len(state)):
        total[i] = 0.0
    for reach, weight in ((0.0, 1.0), (0.5, 2.0), (0.5, 2.0), (1.0, 1.0)):
        for i in range(len(state)):
            trial[i] = state[i] + reach * STEP_HOURS * slope[i]
        derivatives(plant, time + reach * STEP_HOURS, trial.ctypes, slope.ctypes)
        for i in range(len(state)):
            total[i] += weight * slope[i]
    for i in range(len(state)):
        state[i] += STEP_HOURS / 6 * total[i]


@kernel
def _run(
    set_inputs: Any,
    derivatives: Any,
    outputs: Any,
    shutdown_code: Any,
    plant: int,
    state: np.ndarray,
    measured: np.ndarray,
    controller: Any,
    disturbances: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Fill `rows`, and return how many were complete when the run ended or the plant tripped."""
    valves, work, unused = controller[2], np.zeros((3, len(state))), np.zeros(128)
    time = 0.0
    for row in range(len(rows)):
        for step in range(row * STEPS_PER_ROW, (row + 1) * STEPS_PER_ROW):
            _control(controller, measured, step % _STEPS_PER_ANALYSIS == 0)
            set_inputs(plant, valves.ctypes, disturbances[row].ctypes)
            _runge_kutta(derivatives, plant, time, state, work)
            time += STEP_HOURS
            spare = unused.ctypes
            outputs(plant, time, state.ctypes, measured.ctypes, spare, spare, spare, spare)
            if shutdown_code(plant) != 0:
                return row
        for i in range(N_MEASURED):
            rows[row, i] = measured[i]
        for i in range(N_VALVES):
            rows[row, N_MEASURED + i] = valves[i]
    return len(rows)
