from tests.support.chaos import FAULTS, Chaos


def test_no_job_is_lost_under_one_fault_of_each_kind(tmp_path):
    report = Chaos(tmp_path, jobs=49, faults=len(FAULTS), seed=0, waiting=300, outage=3).run()
    assert report["accepted"] == 49
    assert report["succeeded"] >= 48  # one may be unlucky three times
    assert report["sweeps"] == 3 and report["of them as a quiet run"] >= 2
    assert report["of them retried"] > 0 and report["turns for which another owner waited"] > 20
