from concurrent.futures import ThreadPoolExecutor
from time import sleep

import pytest

from dubito.errors import OfflineError
from dubito.team.endpoints import USE_CASES
from dubito.team.transport import Transport


def test_closing_ends_a_request_that_waits_for_its_answer(masks):
    network = masks.network()
    transport = Transport(network.leading(masks.invite("A")))
    transport.ask(USE_CASES["greet"], {})
    network._delay = 2
    with ThreadPoolExecutor(1) as thread:
        asked = thread.submit(transport.ask, USE_CASES["greet"], {}, 10)
        sleep(0.2)
        transport.close()
        with pytest.raises(OfflineError):
            asked.result(timeout=1.5)
