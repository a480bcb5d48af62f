import multiprocessing
import re
import time

from audit import ids


def test_ids_sort_by_time():
    first = ids.new_id()
    time.sleep(0.002)

    assert re.fullmatch("[0-9a-f]{32}", first)
    assert first < ids.new_id()


def test_a_forked_process_does_not_repeat_its_parent():
    forking = multiprocessing.get_context("fork")
    ours, theirs = forking.Pipe()
    child = forking.Process(target=lambda: theirs.send(ids.random_hex(10)))
    child.start()
    child.join()

    assert ours.recv() not in {ids.random_hex(10) for _ in range(100)}
