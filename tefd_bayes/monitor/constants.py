"""The numbers that decide what the monitor flags, and how it groups that into events.

docs/monitor.md shows where each enters. ``benchmarks/monitor_ablation.py`` switches each off in
turn, and docs/accuracy.md gives what that costs. Sizes are in standard deviations.
"""

# The normal model
TERM_GAIN = 0.02  # a term must surely cut the error on unseen blocks by this share; a curve, twice
DRIFTING = 0.4  # the wander from which the baseline has not shown a signal's level
LEAST_DEVIATION = 0.02  # of a signal's own spread: no relation is trusted further than this
LEAST_INNOVATION = 0.003  # the same for its next value; an interpolated archive has no noise
EXTRAPOLATION = 10.0  # standard errors by which a term may be wrong outside its known range
EXTRAPOLATION2 = 15.0
SUSPECT = 4.0  # the deviation from which a signal no longer helps to predict the others
FAR_OUT = 3.0  # times the usual peak of a block, from which baseline cells are left out

# Limits
INNOVATION_LIMIT = 15.0  # in spreads of the statistic, as are the next four
ENERGY_LIMIT = 7.0
DEVIATION_LIMIT = 4.3
LEVEL_LIMIT = 12.0
JUMP_LIMIT = 4.5
LEAST_OFFSET = 1.3  # a lasting deviation under this is left to the energies
PEAK_MARGIN = 1.75  # over the peaks that the baseline showed
WANDER_RISK = 0.004  # of the Student-t quantile that gives a wandering statistic its room
SIGNAL_WANDER = 1.0  # how far a signal's own wander counts for the statistics of its residuals
BURSTINESS = 0.7  # how far bursts in the baseline take away the gain of a long average
SHORT_BASELINE = 0.5  # room for an average that the baseline holds only a few times
RELEASE = 0.7  # of its limit, under which an average that raised the alarm lets go
CEILING = 1.5  # times its limit, at which a long average stops, so that it soon lets go

# Events
STEP = 3.0  # times the recent peak of the evidence, which opens an event beside an open one
SETTLED_ROWS = 128  # without spreading, after which any new evidence is a new event
RECOVERY = 0.12  # of its typical strength, under which an event is over
