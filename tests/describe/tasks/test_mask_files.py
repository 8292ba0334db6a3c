"""PNG masks are paired with their probabilities by name, and give their stored values."""

import struct
import zlib

import numpy as np
import pytest
from support import assert_same, lib, write_images

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted_images

MASKS, PROBS, _ = planted_images(6, 4, 24, 40)


def audit(*arguments, **options):
    return cl_fast.audit(*arguments, task="segmentation", **options)


def test_a_folder_of_png_masks_is_paired_by_name(tmp_path):
    masks, probs, folders = write_images(tmp_path)
    names = [f"{name}_mask.png" for name in ("a", "a1", "b2", "b10")]
    result = audit(*folders, threads=1)
    listed = audit(sorted(folders[0].iterdir()), sorted(folders[1].iterdir(), reverse=True), threads=1)
    assert listed.groups.drop_columns("group").equals(result.groups.drop_columns("group"))
    with pytest.raises(InputError, match="sort differently"):
        audit(folders[0], probs)
    assert sorted(result.groups["id"].to_pylist()) == sorted(names)
    expected = audit(masks, probs, ids=names)
    assert result.groups.drop_columns("group").equals(expected.groups.drop_columns("group"))
    assert result.n_issues == expected.n_issues
    (folders[1] / "b2.npy").rename(folders[1] / "b3.npy")
    with pytest.raises(InputError, match=r"only one side has 'b2_mask.png', 'b3.npy'"):
        audit(*folders)
    with pytest.raises(InputError, match='task="segmentation"'):
        cl_fast.audit(*folders)


def test_numbers_in_names_are_compared_whole(tmp_path):
    for image in range(3):
        np.save(tmp_path / f"mask_01{image}.npy", MASKS[image])
        for name in (f"right_1{image}.npy", f"wrong_2{image}.npy"):
            np.save(tmp_path / name, PROBS[image])
    assert np.array_equal(audit(f"{tmp_path}/mask_*", f"{tmp_path}/right_*").mask, audit(MASKS[:3], PROBS[:3]).mask)
    with pytest.raises(InputError, match="differ in their names"):
        audit(f"{tmp_path}/mask_*", f"{tmp_path}/wrong_*")


@pytest.mark.parametrize("mode", ["L", "P", "I;16", "RGB"])
def test_png_modes(tmp_path, mode):
    picture = lib("PIL.Image").fromarray(MASKS[0].astype(np.uint16 if mode == "I;16" else np.uint8))
    if mode == "P":
        picture.putpalette([200, 0, 0, 0, 200, 0, 0, 0, 200, 9, 9, 9])
    picture.convert(mode).save(tmp_path / "mask.png")
    assert_same(audit(tmp_path / "mask.png", PROBS[0]), audit(MASKS[:1], PROBS[:1], ids=["mask.png"]))
    if mode == "P":
        picture.convert("RGB").save(tmp_path / "mask.png")
        with pytest.raises(InputError, match="a colour for each class"):
            audit(tmp_path / "mask.png", PROBS[0])


def png(mask, n_bits, n_channels):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    bits = mask.repeat(n_channels, axis=1)[..., None].astype(int) >> np.arange(n_bits)[::-1] & 1
    rows = b"".join(b"\0" + np.packbits(row.reshape(-1)).tobytes() for row in bits)
    header = struct.pack(">IIBBBBB", mask.shape[1], mask.shape[0], n_bits, 2 if n_channels == 3 else 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize(("n_bits", "n_channels"), [(1, 1), (2, 1), (4, 1), (8, 1), (16, 1), (8, 3), (16, 3)])
def test_masks_of_any_depth_give_their_stored_values(n_bits, n_channels, tmp_path):
    lib("PIL")
    masks, probs, _ = planted_images(4, min(2**n_bits, 4), 32, 33)
    for index, mask in enumerate(masks):
        (tmp_path / f"{index}.png").write_bytes(png(mask, n_bits, n_channels))
    if (n_bits, n_channels) == (16, 3):
        with pytest.raises(InputError, match="16 bits in each of several channels"):
            cl_fast.audit(tmp_path, probs, task="segmentation")
    else:
        result = cl_fast.audit(tmp_path, probs, task="segmentation")
        assert np.array_equal(result.mask, cl_fast.audit(masks, probs, task="segmentation").mask)
        assert result.classes["size"].to_pylist() == np.bincount(masks.ravel()).tolist()
