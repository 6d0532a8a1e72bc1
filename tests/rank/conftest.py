import pytest

from spotter.rank.index import Index


@pytest.fixture
def index_of():
    return lambda tools: Index(tuple(tools))
