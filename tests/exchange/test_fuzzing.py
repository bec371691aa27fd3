import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_a_damaged_file_is_read_or_refused(tmp_path):
    from tests.support.fuzzing import fuzz, write_samples

    found = {sample.name: fuzz(tmp_path, sample, 20) for sample in write_samples(tmp_path)}
    assert {name: faults for name, (_, faults) in found.items() if faults} == {}
    assert sum(outcomes["refused"] for outcomes, _ in found.values()) > 100
