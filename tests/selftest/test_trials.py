"""What `clcoop check` runs, in this process, so that it reaches all paths and emulations."""

import pytest

from clcoop.selftest.trials import TRIALS

pytestmark = [pytest.mark.large, pytest.mark.variety, pytest.mark.quick]


@pytest.mark.parametrize("name", TRIALS)
def test_trial(queue, name):
    TRIALS[name](queue)  # raises WrongResult
