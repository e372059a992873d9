import os
import shutil
from functools import cache

import pytest
import toys

import pdkgc

# Toy tensors gain nothing from threads, and lose much when the cores are shared.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PDKGC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def language_model(tmp_path_factory):
    """The folder of a tiny random model of a family."""
    return cache(lambda family: toys.tiny_language_model(tmp_path_factory.mktemp(family), family))


@pytest.fixture(scope="session")
def bert(language_model):
    return language_model("bert")


@pytest.fixture(scope="session")
def toy():
    return toys.toy_graph()


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory, toy, bert):
    """A saved model of the default recipe. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("trained") / "model"
    pdkgc.Completer.fit(toy, output=folder, lm=bert, epochs=8, **toys.QUICK)
    return folder


@pytest.fixture(scope="session")
def model(model_folder):
    return pdkgc.Completer.load(model_folder)


@pytest.fixture
def own_folder(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "model")
