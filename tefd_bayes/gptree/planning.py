"""What the "auto" settings come to, judged from one greedy tree."""

import math
from random import Random

import numpy as np

from tefd_bayes.gptree.genome import FEATURE, count_leaves, tally
from tefd_bayes.gptree.individual import Individual, Problem
from tefd_bayes.gptree.refinement import Refiner


def pilot_tree(problem: Problem) -> Individual:
    """Return a greedy tree that is the same for every seed."""
    refiner = Refiner(problem, Random(0))
    genome = refiner.grow(problem.rows, problem.max_leaves, problem.max_depth, noise=0.0)
    return refiner.evaluate(genome)


def leaf_cost_for(pilot: Individual, problem: Problem) -> float:
    """Return the rows that a leaf must win: half a row, and more where leaves are noisy."""
    errors = max(1 - pilot.accuracy, 0) * len(problem.rows) / count_leaves(pilot.genome)
    return 0.5 + 0.7 * math.sqrt(errors)


def generations_for(pilot: Individual, problem: Problem) -> int:
    """Return as many generations as a set amount of work allows; a clock would not repeat."""
    sample, genome = problem.sample, pilot.genome
    tests_made = tally(genome, sample, problem.rows)[genome[:, FEATURE] >= 0].sum()
    # Roughly in milliseconds: overhead, routing rows, and screening columns.
    per_generation = 7 + tests_made / 4000 + count_leaves(genome) * len(sample.codes) / 500
    return int(np.clip((2500 + len(problem.rows) / 10) / per_generation, 5, 300))
