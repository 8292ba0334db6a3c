"""Files that hold named arrays: `.npz` and safetensors."""

from zipfile import BadZipFile, ZipFile

from .._errors import InputError, Option, listed
from .._read.arrays import sparse_part
from .._read.locations import Location
from .._read.parts import Part
from .._read.streams import member_part
from .._read.tensors import tensor_names, tensor_part

SUFFIXES = (".npz", ".safetensors")


def pytorch_error(path: str) -> InputError:
    """Return the refusal of a file that `torch.save` wrote."""
    return InputError(
        f"{path} is a PyTorch file, which is a pickle and not safe to open. "
        "Save the tensor with numpy.save(path, tensor.float().numpy(force=True)), or as safetensors."
    )


def _chosen(path: str, names: list[str], wanted: str | None) -> str:
    """Return the name of the array to read: the one that is wanted, or else the only one."""
    if wanted is None and len(names) == 1:
        return names[0]
    if wanted is not None and wanted in names:
        return wanted
    problem = f"has no array named {wanted!r}" if wanted else f"holds {len(names)} arrays"
    raise InputError(
        t"{path} {problem}: it has {listed(names) or 'none'}. Name the one to read with {Option('label_col')}, "
        t"{Option('probs_col')} or {Option('features_col')}."
    )


def open_safetensors(file: Location, array: str | None = None) -> Part:
    """Open the named tensor, or the only one, of a safetensors file."""
    if file.store:
        raise InputError(f"{file.path} is in a store, and the safetensors library reads only local files. Download it.")
    name = _chosen(file.path, tensor_names(file.path), array)
    return tensor_part(file.path, name)._replace(form=f"the tensor {name!r}")


def open_npz(file: Location, array: str | None = None) -> Part:
    """Open an .npz file. Refuse PyTorch, Excel and other zip files."""
    try:
        with file.open_seekable() as stream, ZipFile(stream) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
    except BadZipFile as error:
        raise InputError(f"{file.path} is a zip file that is truncated or damaged: {error}") from error
    if any(member.endswith("data.pkl") for member in sizes):
        raise pytorch_error(file.path)
    if "xl/workbook.xml" in sizes:
        raise InputError(f"{file.path} is an Excel workbook. Save the sheet as CSV.")
    if {"format.npy", "data.npy"} <= set(sizes):
        return _open_sparse(file)
    if not all(member.endswith(".npy") for member in sizes):
        raise InputError(f"{file.path} is an archive of {listed(sizes, 5)}. Unpack it, and pass the file.")
    name = _chosen(file.path, [member.removesuffix(".npy") for member in sizes], array)
    member = f"{name}.npy"
    return member_part(file, member, sizes[member])._replace(form=f"the array {name!r}")


def _open_sparse(file: Location) -> Part:
    """Read a matrix that SciPy's `save_npz` wrote into memory."""
    try:
        import scipy.sparse

        with file.open_seekable() as stream:
            return sparse_part(scipy.sparse.load_npz(stream).tocsr(), file.path)
    except (ImportError, ValueError, KeyError, BadZipFile) as error:
        raise InputError(f"Cannot read {file.path} as a SciPy sparse matrix: {error}") from error


def open_array(file: Location, name: str) -> Part:
    """Open the array of this name in an .npz or safetensors file."""
    if file.path.lower().endswith(".npz"):
        return open_npz(file, name)
    return open_safetensors(file, name)
