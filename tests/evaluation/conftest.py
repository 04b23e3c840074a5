import pytest

from .spies import Plain


@pytest.fixture(autouse=True)
def empty_log():
    Plain.log.clear()
