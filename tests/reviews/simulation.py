"""Sessions whose true outcome is known, under a judge that is 12 points too generous."""

from random import Random
from statistics import fmean

from apps.reviews.sampling import Observation, Sample, Stratum, choose_stratum, either


def made_up(random, count, true_rate, *, generosity=0.12, missed=0.03):
    """Pairs of the truth and the verdict. The judge also fails a few real successes."""
    flattered = (generosity + true_rate * missed) / (1 - true_rate)
    truths = [random.random() < true_rate for _ in range(count)]
    return [(truth, random.random() < (1 - missed if truth else flattered)) for truth in truths]


def label_in_memory(waves, random, *, judged=True):
    """Each wave is new sessions and the number of labels given after they arrive. Does what the queue does."""
    left, sizes, labels, since = {}, {}, [], []
    for wave, (sessions, count) in enumerate(waves):
        since.append({})
        for truth, verdict in sessions:
            stratum = Stratum.of(verdict if judged else None)
            left.setdefault(stratum, []).append((truth, wave))
            sizes[stratum] = sizes.get(stratum, 0) + 1
        for _ in range(count):
            stratum, odds = choose_stratum({stratum: len(its) for stratum, its in left.items()}, random)
            labels.append((stratum, *left[stratum].pop(random.randrange(len(left[stratum])))))
            for chances in since:
                chances.update({name: either(chances.get(name, 0), chance) for name, chance in odds.items()})
    return Sample(sizes, [Observation(stratum, truth, since[wave][stratum]) for stratum, truth, wave in labels]).success


def coverage_and_width(intervals, truth):
    """A run that gave no rate counts as a miss."""
    given = [interval for interval in intervals if interval]
    covered = sum(interval.low <= truth <= interval.high for interval in given)
    return covered / len(intervals), fmean(interval.high - interval.low for interval in given)


def simulate(runs, waves, *, judged=True):
    """`waves` are counts of sessions, their true rate, and counts of labels."""
    intervals = []
    for seed in range(runs):
        random = Random(seed)
        made = [(made_up(random, count, rate), labels) for count, rate, labels in waves]
        intervals.append(label_in_memory(made, random, judged=judged))
    return coverage_and_width(intervals, fmean([wave[1] for wave in waves], [wave[0] for wave in waves]))
