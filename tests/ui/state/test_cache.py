import threading
from concurrent.futures import ThreadPoolExecutor

from echocast.ui.state.cache import SharedResults


def test_the_least_recently_used_result_makes_room():
    results, made = SharedResults(5000, len), []

    for key in "abacab":
        results.get(key, lambda key=key: made.append(key) or bytes(2000))

    assert made == list("abcb")


def test_a_result_larger_than_the_budget_is_still_computed_once():
    results = SharedResults(5000, len)
    first = results.get("large", lambda: bytearray(9000))

    assert results.get("large", lambda: bytearray(9000)) is first


def test_tabs_that_ask_together_share_one_computation():
    results, arrivals, computations = SharedResults(5000, len), threading.Semaphore(0), []

    def compute():
        computations.append(1)
        for _ in range(8):
            arrivals.acquire(timeout=5)
        return b"forecast"

    def tab(_):
        arrivals.release()
        return results.get("key", compute)

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(tab, range(8))) == {b"forecast"}
    assert computations == [1]
