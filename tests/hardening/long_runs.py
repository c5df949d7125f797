"""Fuzzing that takes minutes, with new inputs each time: `pytest -s tests/hardening/long_runs.py`.

FUZZ_OPTIONS adds options of `schemathesis run`, such as `--seed 7`.
"""

import os

import pytest

from tests.hardening.api_fuzz import fuzz
from tests.hardening.reader_fuzz import fuzz_readers

pytestmark = pytest.mark.timeout(3_600)


def test_the_readers():
    print(f"\n{sorted(fuzz_readers(40_000, seeded=False).items())}")


def test_the_api(turnlight):
    options = os.environ.get("FUZZ_OPTIONS", "").split()
    answers = fuzz(turnlight, "--phases", "coverage,fuzzing", "--max-examples", "50", *options)

    print(f"\n{sum(sum(each.values()) for each in answers.values()):,} requests to {len(answers)} operations")
    for operation, statuses in answers.items():
        if min(statuses) >= "300":
            print(f"Never succeeded: {operation} {statuses}")
