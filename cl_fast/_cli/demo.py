"""Generated data for the demo and for the manual's examples."""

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
MARK = {b"made_by": b"cl-fast demo"}


def _table(first_row: int, labels: np.ndarray, probs: np.ndarray, truth: np.ndarray) -> pa.Table:
    rng = np.random.default_rng(first_row)
    texts = pa.array([f"{opening} {sign}." for signs in SIGNS.values() for sign in signs for opening in OPENINGS])
    per_class = len(texts) // len(SIGNS)
    columns = {
        "id": np.arange(len(labels)) + first_row + 1000,
        "text": texts.take(truth * per_class + rng.integers(per_class, size=len(truth))),
        "label": pa.array(list(SIGNS)).take(labels),
        "probs": pa.FixedSizeListArray.from_arrays(probs.reshape(-1), probs.shape[1]),
    }
    return pa.table(columns, metadata=MARK)


def write_table(file: Path, n_rows: int) -> np.ndarray:
    """Returns which labels are wrong. It replaces only a table of its own."""
    import pyarrow.parquet as pq  # slow to import, and the other commands may not need it

    try:
        is_own = not file.exists() or pq.read_schema(file).metadata == MARK
    except pa.ArrowException, OSError:
        is_own = False
    if not is_own:
        raise InputError(f"{file} exists and is not the demo's. Run the demo in another folder.")
    is_wrong: list[np.ndarray] = []
    with pq.ParquetWriter(file, _table(0, *planted(1, len(SIGNS))).schema) as writer:
        for labels, probs, truth in planted_blocks(n_rows, len(SIGNS)):
            writer.write_table(_table(sum(map(len, is_wrong)), labels, probs, truth))
            is_wrong.append(labels != truth)
    return np.concatenate(is_wrong)


def write_examples(folder: Path) -> list[str]:
    """3,000 rows of three classes, in each form that the manual shows."""
    import pyarrow.csv
    import pyarrow.feather
    import pyarrow.parquet as pq

    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    names, (labels, probs, truth) = ["cat", "dog", "fox"], planted(3000, 3)
    texts = _table(0, labels, probs, np.array([list(SIGNS).index(name) for name in names])[truth])["text"]
    table = pa.table(
        {"path": [f"{row}.png" for row in range(3000)], "label": labels, "text": texts, "probs": probs.tolist()}
    )
    embeddings = np.log(probs) @ np.random.default_rng(0).standard_normal((3, 16))
    arrays = {"labels": labels, "true_labels": truth, "pred_probs": probs, "embeddings": embeddings}
    for name, array in (arrays | {f"probs-{at}": shard for at, shard in enumerate(np.array_split(probs, 3))}).items():
        np.save(folder / f"{name}.npy", array)
    np.savez(folder / "arrays.npz", y=labels, p=probs)
    pq.write_table(table, folder / "scored.parquet")
    pyarrow.feather.write_feather(table, folder / "scored.arrow")
    pyarrow.csv.write_csv(table.drop_columns("probs"), folder / "labels.csv")
    (folder / "names.txt").write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
    return sorted(path.name for path in folder.iterdir())
