import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toys import QUICK, untrained

from pdkgc import Completer, PdkgcError, storage
from pdkgc.reviews import Reviews

NEW_FACT = pd.DataFrame({"head": ["newcomer"], "relation": ["born_in"], "tail": ["ashford"]})


def test_odd_ids_survive_and_a_moved_folder_needs_no_input(tmp_path):
    ids = ["nan", "NA", "null", "007", "7", "7.0", "1e5"]
    source = tmp_path / "facts.tsv"
    source.write_text("".join(f"{a}\tx_inverse\t{b}\n" for a in ids for b in ids if a < b))
    model = Completer.fit(source, output=tmp_path / "model", epochs=1, **QUICK)
    source.unlink()
    moved = Completer.load(shutil.move(tmp_path / "model", tmp_path / "moved"))
    moved.export(tmp_path / "vectors.parquet")
    assert sorted(pd.read_parquet(tmp_path / "vectors.parquet")["id"]) == sorted(ids)
    assert moved.predict("7", "x_inverse").equals(model.predict("7", "x_inverse"))


def test_a_model_or_a_strangers_folder_is_never_overwritten_unasked(model, toy, own_folder, tmp_path):
    other = Completer(model._parts)
    with pytest.raises(PdkgcError, match="already holds a model"):
        other.save(own_folder)
    with pytest.raises(PdkgcError, match="already holds a model"):
        Completer.fit(toy, output=own_folder)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(PdkgcError, match="holds other files"):
        other.save(tmp_path)
    other.save(tmp_path, overwrite=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_stale_copy_cannot_undo_a_later_save(own_folder):
    first, second = Completer.load(own_folder), Completer.load(own_folder)
    first.add(NEW_FACT)
    first.save(own_folder)
    with pytest.raises(PdkgcError, match="already holds a model"):
        second.save(own_folder)


def test_decisions_follow_a_model_and_never_replace_another_folders(own_folder, tmp_path):
    Reviews(own_folder).reject("p1", "spouse", "p5")
    Completer.load(own_folder).save(tmp_path / "copy")
    assert len(Reviews(tmp_path / "copy").rejected()) == 1
    Reviews(tmp_path / "copy").accept("p2", "spouse", "p5")
    Completer.load(own_folder).save(tmp_path / "copy", overwrite=True)
    assert len(Reviews(tmp_path / "copy").decisions()) == 2


def test_a_second_writer_is_refused(own_folder):
    with storage.writing(own_folder):
        second = subprocess.run(
            [sys.executable, "-m", "pdkgc", "add", own_folder, "--accepted"], capture_output=True, text=True
        )
    assert second.returncode == 1
    assert "another process is writing" in second.stderr


@pytest.mark.parametrize("role", ["model", "weights", "facts", "rules", "entities", "relations", "text"])
@pytest.mark.parametrize("damage", ["cut", "flip", "delete"])
def test_damage_is_noticed_at_load(own_folder, role, damage):
    (path,) = own_folder.glob(f"{role}*")
    data = path.read_bytes()
    path.write_bytes(data[:-9] if damage == "cut" else data[:-1] + bytes([data[-1] ^ 1]))
    if damage == "delete":
        path.unlink()
    with pytest.raises(PdkgcError, match=r"is damaged|no model in"):
        Completer.load(own_folder)


def test_a_newer_format_is_named(own_folder):
    path = own_folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(PdkgcError, match="has format 99; upgrade"):
        Completer.load(own_folder)


def test_a_changed_language_model_is_noticed_at_load(toy, bert, tmp_path):
    lm = shutil.copytree(bert, tmp_path / "lm")
    Completer(untrained(toy, lm=lm, **QUICK)).save(tmp_path / "model")
    weights = lm / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\1\2\3\4")
    with pytest.raises(PdkgcError, match="has changed since training"):
        Completer.load(tmp_path / "model")


@pytest.mark.parametrize("files_that_fit", range(7))
def test_a_full_disk_leaves_the_old_model(own_folder, monkeypatch, files_that_fit):
    model, room = Completer.load(own_folder), iter(range(files_that_fit))
    model.add(NEW_FACT)

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(PdkgcError, match="No space left"):
        model.save(own_folder)
    assert len(Completer.load(own_folder).graph.added) == 0


def test_a_model_saved_in_format_1_scores_as_it_did():
    folder = Path(__file__).parent / "stored" / "format-1"
    expected = pd.read_csv(folder.with_suffix(".csv"))
    model = Completer.load(folder)
    np.testing.assert_allclose(
        model.score(expected.iloc[:, :3])["probability"], expected["probability"], atol=2e-3
    )
    assert Reviews(folder).rejected().to_numpy().tolist() == [["p1", "spouse", "p5"]]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_twenty_kills_each_of_train_and_add_lose_nothing(tmp_path):
    script = [sys.executable, Path(__file__).with_name("kills.py"), tmp_path]
    result = subprocess.run(
        script, env=os.environ | {"OMP_NUM_THREADS": "1"}, capture_output=True, text=True, timeout=400
    )
    assert result.returncode == 0, result.stderr
