import pytest

from tests.dashboard.history.diary import Diary, eventful_night


@pytest.fixture
def diary(db):
    return Diary()


@pytest.fixture
def night(diary):
    return eventful_night(diary)
