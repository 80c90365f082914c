import pytest

from autoresearch.cluster.address import require_consent
from autoresearch.errors import InputError


def test_an_objective_cannot_choose_a_remote_scheduler_without_consent(monkeypatch):
    # This decides before anything connects, so the name is never looked up.
    monkeypatch.delenv("DASK_SCHEDULER_ADDRESS", raising=False)
    with pytest.raises(InputError, match="DASK_SCHEDULER_ADDRESS"):
        require_consent("tcp://scheduler.invalid:8786", held_out=False)
    monkeypatch.setenv("DASK_SCHEDULER_ADDRESS", "tcp://scheduler.invalid:8786")
    require_consent("tcp://scheduler.invalid:8786", held_out=True)
