import pytest

from spotter.rank.embedder import Embedder, VectorCache
from spotter.rank.index import Index


@pytest.fixture
def index_of(db, model_dir):
    cache = VectorCache(Embedder(model_dir, model_dir.parents[1]), db)
    return lambda tools: Index(tuple(tools), cache)
