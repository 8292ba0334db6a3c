"""Arrays that come with names: those in an archive, and probabilities that know their classes."""

import os
from dataclasses import replace

from .._named_probs import NamedProbs
from .._options import InputOptions, Inputs
from .._read.locations import without_secrets
from . import archives, files
from .arguments import Opened


def _array_in(value: object, name: object) -> Opened | None:
    """Open the array of this name in each file, if the value is paths of archives."""
    first = value[0] if isinstance(value, list | tuple) and value else value
    if not (isinstance(name, str) and isinstance(first, str | os.PathLike)):
        return None
    if not without_secrets(os.fspath(first)).lower().endswith(archives.SUFFIXES):
        return None
    return Opened([archives.open_array(file, name) for file in files.expand(value)])


def with_named_arrays(inputs: Inputs, options: InputOptions) -> tuple[Inputs, InputOptions]:
    """Open the arrays that `label_col` and `probs_col` name in archives. Take the classes of named probabilities."""
    labels = inputs.values if inputs.labels is None else inputs.labels
    values = inputs.labels if inputs.values is None else inputs.values
    if label_array := _array_in(labels, options.label_col):
        inputs = replace(inputs, labels=label_array, values=values)
        options = replace(options, label_col=None)
    if value_array := _array_in(values, options.values_col):
        inputs = replace(inputs, values=value_array)
        options = replace(options, values_col=None)
    if options.class_names is None and isinstance(inputs.values, NamedProbs):
        options = replace(options, class_names=inputs.values.class_names)
    return inputs, options
