"""Both tests pass. Under racewatch the second shows a race."""

from concurrent.futures import ThreadPoolExecutor

from tally import Tally


def test_with_the_gil() -> None:
    tally = Tally()
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda _: tally.add(), range(200))
    assert sorted(counts) == list(range(1, 201))


def test_without_the_gil() -> None:
    tally = Tally()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: tally.add_slowly(), range(2)))
    assert tally.add() > 1
