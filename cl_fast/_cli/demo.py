"""Generated data for the demo and for the manual's examples."""

from itertools import chain, product
from pathlib import Path

import numpy as np
import pyarrow as pa

from .._errors import InputError
from .._synthetic import planted, planted_blocks

# What gives each animal away, so that a person can review the labels.
SIGNS = {
    "cat": ["purred on the sofa", "used the litter tray", "meowed for its tin of food"],
    "lynx": [
        "had tufted ears and a stub of a tail",
        "was a wild cat with a spotted coat",
        "had a cat's ruff and ear tufts",
    ],
    "fox": ["had a red coat and a bushy tail", "was a vixen with her cubs", "was red, sly and after the hens"],
    "wolf": ["howled with its pack", "hunted elk in a grey pack", "howled at the moon from the tundra"],
    "dog": ["barked at the postman", "fetched a stick and wagged its tail", "pulled on its lead"],
    "horse": ["neighed in its stable", "wore a saddle", "galloped with a rider"],
    "deer": ["had antlers", "was a doe with her fawn", "was a stag in the rut"],
    "rabbit": ["had long ears and ate carrots", "hopped into its warren", "was a bunny in a hutch"],
    "owl": ["hooted all night", "flew silently after mice in the dark", "had a round face, feathers and huge eyes"],
    "crow": ["cawed from the roof", "was a glossy black bird", "had black feathers and pecked at carrion"],
}
OPENINGS = ["The animal I saw", "The one in the photo", "The creature they described", "Our visitor", "It"]
_METADATA = {b"made_by": b"cl-fast demo"}  # by which the demo knows a table of its own
_FIRST_ID = 1000  # so that ids do not look like row numbers
_EXAMPLE_CLASSES = ["cat", "dog", "fox"]
_EXAMPLE_ROWS = 3000


def write_table(file: Path, n_rows: int) -> np.ndarray:
    """Write the demo's Parquet file, and return which of its labels are wrong. Refuse to replace any other file."""
    import pyarrow.parquet as pq  # slow to import, and the other commands may not need it

    try:
        is_replaceable = not file.exists() or pq.read_schema(file).metadata == _METADATA
    except pa.ArrowException, OSError:
        is_replaceable = False
    if not is_replaceable:
        raise InputError(f"{file} exists and is not the demo's. Run the demo in another folder.")
    schema = _table(0, *planted(1, len(SIGNS))).schema
    is_wrong = []
    n_written = 0
    with pq.ParquetWriter(file, schema) as writer:
        for labels, probs, truth in planted_blocks(n_rows, len(SIGNS)):
            writer.write_table(_table(n_written, labels, probs, truth))
            is_wrong.append(labels != truth)
            n_written += len(labels)
    return np.concatenate(is_wrong)


def write_examples(folder: Path) -> list[str]:
    """Write one small data set in each form that the manual shows, and return the names of the files."""
    import pyarrow.csv
    import pyarrow.feather
    import pyarrow.parquet as pq

    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    labels, probs, truth = planted(_EXAMPLE_ROWS, len(_EXAMPLE_CLASSES))

    embeddings = np.log(probs) @ np.random.default_rng(0).standard_normal((len(_EXAMPLE_CLASSES), 16))
    arrays = {"labels": labels, "true_labels": truth, "pred_probs": probs, "embeddings": embeddings}
    for number, shard in enumerate(np.array_split(probs, 3)):
        arrays[f"probs-{number}"] = shard
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    np.savez(folder / "arrays.npz", y=labels, p=probs)

    animal_of_class = np.array([list(SIGNS).index(name) for name in _EXAMPLE_CLASSES])
    columns = {
        "path": [f"{row}.png" for row in range(_EXAMPLE_ROWS)],
        "label": labels,
        "text": _texts(animal_of_class[truth], seed=0),
        "probs": probs.tolist(),
    }
    table = pa.table(columns)
    pq.write_table(table, folder / "scored.parquet")
    pyarrow.feather.write_feather(table, folder / "scored.arrow")
    pyarrow.csv.write_csv(table.drop_columns("probs"), folder / "labels.csv")
    (folder / "names.txt").write_text("".join(f"{name}\n" for name in _EXAMPLE_CLASSES), encoding="utf-8")
    return sorted(path.name for path in folder.iterdir())


def _table(first_row: int, labels: np.ndarray, probs: np.ndarray, truth: np.ndarray) -> pa.Table:
    """Return a block of the demo's rows. Each text describes the true class."""
    columns = {
        "id": np.arange(len(labels)) + first_row + _FIRST_ID,
        "text": _texts(truth, seed=first_row),
        "label": pa.array(list(SIGNS)).take(labels),
        "probs": pa.FixedSizeListArray.from_arrays(probs.reshape(-1), probs.shape[1]),
    }
    return pa.table(columns, metadata=_METADATA)


def _texts(animals: np.ndarray, seed: int) -> pa.Array:
    """Return a random sentence about each animal, which is given by its place in `SIGNS`."""
    signs = chain.from_iterable(SIGNS.values())
    sentences = pa.array([f"{opening} {sign}." for sign, opening in product(signs, OPENINGS)])
    per_animal = len(sentences) // len(SIGNS)
    choices = np.random.default_rng(seed).integers(per_animal, size=len(animals))
    return sentences.take(animals * per_animal + choices)
