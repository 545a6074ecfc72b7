import pytest

from sklearn_boaw.openxbow.cli import main
from tests.openxbow.recorded import check

CASES = check.find_cases() + check.find_cases(check.DEFAULT_CASES.with_name("cases-v0.1"))


def test_every_case_is_found():
    assert len(CASES) == 133


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case):
    result = check.run_in_process(case, main)
    assert result.status == "passed", result.detail
