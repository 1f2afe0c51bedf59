"""The numbers that decide what the monitor flags, and how it groups that into events.

docs/monitor-model.md shows where each enters. ``benchmarks/monitor_ablation.py`` switches each off
in turn, and docs/accuracy.md gives what that costs. Sizes are in standard deviations.
"""

# The normal model
TERM_GAIN = 0.02  # the share of the unseen error that a term must surely cut; a curve, twice that
DRIFTING = 0.35  # the wander at which the baseline has shown but one swing
LEAST_DEVIATION = 0.02  # of a signal's own spread: no relation is trusted further than this
LEAST_INNOVATION = 0.003  # the same for its next value; an interpolated archive has no noise
EXTRAPOLATION = 8.0  # standard errors by which a term may be wrong outside its known range
GAIN_EXTRAPOLATION = 20.0  # the same for the dynamics, which are linear and use every signal
SUSPECT = 4.0  # the deviation from which a signal no longer helps to predict the others
ECHO = 2.0  # times the innovation that a suspect causes in another signal, which is not believed
FAR_OUT = 2.5  # times the usual peak of a block, from which baseline cells are left out

# Limits
ENERGY_LIMIT = 9.0  # in spreads of the statistic, as are the next three
DEVIATION_LIMIT = 5.0
LEVEL_LIMIT = 13.0
JUMP_LIMIT = 5.0
LEAST_OFFSET = 1.2  # a lasting deviation under this is left to the energies
TIGHTNESS = 0.125  # the tighter a relation, the less likely it is to hold as well later
PEAK_MARGIN = 1.9  # over the peaks that the baseline showed
WANDER_RISK = 0.005  # of the Student-t quantile that gives a wandering statistic its room
BURSTINESS = 2.5  # how far bursts in the baseline take away the gain of averaging
RELEASE = 0.4  # of its limit, under which an average that raised the alarm lets go

# Events
STEP = 3.0  # times the recent peak of the evidence, which opens an event beside an open one
SETTLED_ROWS = 128  # without spreading, after which any new evidence is a new event
RECOVERY = 0.08  # of its typical strength, under which an event is over
RELAPSE = 2.0  # times its longest calm so far, for which a calm event's rows are still flagged
