import time
from concurrent.futures import ThreadPoolExecutor

from celljury.app import folders
from tests.workflow.interactive.scenes import discs_study


def test_requests_that_come_together_share_one_opening_of_the_study(tmp_path, monkeypatch):
    open_study = folders.open_study
    monkeypatch.setattr(folders, "open_study", lambda folder: time.sleep(0.05) or open_study(folder))
    studies = folders.Studies(discs_study(tmp_path))
    with ThreadPoolExecutor(4) as pool:
        [study] = set(pool.map(lambda _: studies.study(".", afresh=False), range(4)))
    assert studies.study(".", afresh=True) is not study
