"""Benchmarks by name: downloaded once, verified, and kept in a cache."""

import hashlib
import os
import sys
from pathlib import Path
from typing import NamedTuple

from pdkgc.errors import PdkgcError
from pdkgc.files import cache_folder, replacing

_HOST = "https://raw.githubusercontent.com/"
_MAX_BYTES = 256 << 20
_TIMEOUT_SECONDS = 30


class Benchmark(NamedTuple):
    prefix: str
    blob_ids: dict[str, str]  # as `git hash-object` gives them, by path under the prefix


def _codex(name: str, train: str, valid: str, test: str) -> Benchmark:
    return Benchmark(
        "tsafavi/codex/3132e426c2a6b643b70bad679905a3a6270be440/data/",
        {
            f"triples/{name}/train.txt": train,
            f"triples/{name}/valid.txt": valid,
            f"triples/{name}/test.txt": test,
            "entities/en/entities.json": "4d16d7251779deae3b264da1a43a73ed944f4932",
            "relations/en/relations.json": "d305a54cfb79916d15615dfa95af9506970a4ad0",
        },
    )


_PAPER_DATA = "genggengcss/PDKGC/684f1618107f38da211508a37f1eb190aff630ed/data/"
BENCHMARKS = {
    "wn18rr": Benchmark(
        _PAPER_DATA + "WN18RR/",
        {
            "entity2id.txt": "03718c554f83765e5f7a34ef8a7a13065da9f61e",
            "entityid2name.txt": "c2bdaf386cc5b6d4b013a12e712b0352a9f20325",
            "entityid2description.txt": "bef9198a2ff28e5361c50cb483aadccdf6cf95f0",
            "relation2id.txt": "eca5e994e002915492068d132e9c96e16b88f08c",
            "relationid2name.txt": "1eee664a03513f597f8f34104ac1081005aafb2a",
            "train2id.txt": "2b5b88f81976163406b2db1ef0efd50f3e672343",
            "valid2id.txt": "bd7304e490b9611f23e8c06ed0a36ee0c257c805",
            "test2id.txt": "f141c7e196387a84169c62370b460f7deba14998",
        },
    ),
    "fb15k-237": Benchmark(
        _PAPER_DATA + "FB15k-237/",
        {
            "entity2id.txt": "2f6fa78ef61fe819376be12892789ce90e4ca654",
            "entityid2name.txt": "e70244ff387d470798524eb8f941a88b1c925eef",
            "entityid2description.txt": "9f7714939e4d022652c42e71df1528969dc5ffce",
            "relation2id.txt": "e93c7698af8640381d1c280e46965383bbe89cd5",
            "relationid2name.txt": "e9a788ac8ffc4a9d614e299c8efb6ed8438e039a",
            "train2id.txt": "7269c7d930fc44ef03c7b30c0e316f2af4876282",
            "valid2id.txt": "cd90760a1766f495bb1225675a0b26ca4613c790",
            "test2id.txt": "56ab573f7a3b494b07f0ecdada46974ddcf99fc9",
        },
    ),
    "umls": Benchmark(
        "yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973/data/umls/",
        {
            "train.tsv": "e18374ce247e459b388b74378c6f185248866585",
            "dev.tsv": "34b12e146f2bac5dc5b96f8e6fdbf08e95088dcf",
            "test.tsv": "821261fdf02fe642879e64b00572b3529a1c7147",
            "entity2text.txt": "2c7629fb8597b38bed30108cb4b7d4ed4af9a838",
            "entity2textlong.txt": "31c7b9140df7c5eea289eb6f9725a53ae55b73bf",
            "relation2text.txt": "6b50696fbc1dc242ec6775c49f061b041dd22a9d",
        },
    ),
    "codex-s": _codex(
        "codex-s",
        "56aa40d8fb0229a150372cb40096e2f1b5601cef",
        "d5acbd01f35758bda56d1713cc6ed18c358ce746",
        "e3ac6c3c5e56010b1d6d1bc8c3aad742ac453639",
    ),
    "codex-m": _codex(
        "codex-m",
        "3aed27810ca6fbdee5597e1142603b277fad3fd2",
        "b5648a7daadf276f2da3552c0a91265e26091753",
        "cf9416e164aef8aa55eb3f645a9d9d5d32093ad5",
    ),
    "codex-l": _codex(
        "codex-l",
        "be8735738ba4728430922c630f25bf01bcc9eaac",
        "3e5cec60786324253038169b05ecec82dc1358a8",
        "1303c431701b3f0d2e116467c7fb7b0f210ce869",
    ),
}


def benchmark_folder(name: str) -> Path:
    """The benchmark's folder in the cache, after fetching whatever is missing or damaged."""
    folder = cache_folder() / "graphs" / name
    host = os.environ.get("PDKGC_MIRROR") or _HOST
    prefix, blob_ids = BENCHMARKS[name]
    for remote, blob_id in blob_ids.items():
        target = folder / Path(remote).name
        if not target.is_file() or git_blob_id(target.read_bytes()) != blob_id:
            _download(f"{host.rstrip('/')}/{prefix}{remote}", blob_id, target)
    return folder


def git_blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def _download(url: str, blob_id: str, target: Path) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    print(f"Downloading {target}", file=sys.stderr)
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            data = response.read(_MAX_BYTES)
        target.parent.mkdir(parents=True, exist_ok=True)
    except (OSError, HTTPException, ValueError) as error:
        raise PdkgcError(
            f"cannot download {url}: {error}; save it as {target}, or set PDKGC_MIRROR"
        ) from None
    if git_blob_id(data) != blob_id:
        raise PdkgcError(f"{url} is not the published file: its checksum differs, so it was not kept")
    with replacing(target) as temporary:
        temporary.write_bytes(data)
