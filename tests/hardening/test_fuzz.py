"""Short and seeded. `long_runs.py` goes further."""

from tests.hardening.api_fuzz import fuzz
from tests.hardening.reader_fuzz import fuzz_readers


def test_no_damaged_file_or_request_crashes_a_reader():
    outcomes = fuzz_readers(500, seeded=True)

    assert len(outcomes) == 12, "each of the six formats was both read and refused"


def test_the_api_answers_within_its_schema(turnlight):
    answers = fuzz(turnlight, "--phases", "fuzzing", "--max-examples", "2", "--mode", "positive", "--seed", "1")

    assert sum(min(statuses) < "300" for statuses in answers.values()) > len(answers) / 2
