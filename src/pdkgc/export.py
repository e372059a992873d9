"""Entity vectors as files for other tools."""

from pathlib import Path

import numpy as np
import pandas as pd

from pdkgc.errors import PdkgcError
from pdkgc.files import replacing
from pdkgc.writers import write_table


def write_vectors(vectors: pd.DataFrame, path: Path) -> None:
    if path.suffix == ".parquet":
        write_table(vectors, path)
    elif path.suffix == ".npy":
        write_table(vectors[["id", "name"]], path.with_suffix(".ids.tsv"))
        with replacing(path) as temporary:
            np.save(temporary, np.stack(vectors["vector"].tolist()))
    else:
        raise PdkgcError(f"cannot write vectors to {path}: its name must end in .parquet or .npy")
