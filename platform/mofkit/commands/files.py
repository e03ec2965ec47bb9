"""Checks on the files that a command names, made before it reads or writes any."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from mofkit.config.options import Batch, Build, Options, Predict
from mofkit.config.options.base import is_page
from mofkit.data.corpus.store import is_corpus
from mofkit.data.inputs import items_of
from mofkit.runtime import project
from mofkit.runtime.storage import Location
from mofkit_data.errors import InputError
from mofkit_data.io.results import holds_results
from mofkit_data.io.table import is_workbook

_DATA_OPTIONS = ("inputs", "table", "cifs", "nodes", "linkers", "corpus")
_MODEL_OPTIONS = ("model", "models", "topology")
_OUTPUT_OPTIONS = ("out", "plot", "report")
_NEVER_READ = (".html", ".htm", ".png", ".svg", ".pdf")


def check_files(options: Options) -> None:
    """Refuses an output that would replace an input, and a --sheet with no workbook to pick it from."""
    if isinstance(options, Batch) and isinstance(options.inputs, Iterator):
        options.inputs = list(options.inputs)  # Such as a `Path.glob`, which this check would use up.
    names = _names(options, (*_DATA_OPTIONS, "features") if isinstance(options, Predict) else _DATA_OPTIONS)
    if getattr(options, "sheet", None) and not any(is_workbook(Path(name)) for name in names):
        raise InputError("--sheet picks a sheet of an .xlsx workbook, and none is given")
    # `build` adds files to its folder, and replaces none.
    for option in () if isinstance(options, Build) else _OUTPUT_OPTIONS:
        for out in _existing(_names(options, [option])):
            sources = [(path, False) for path in _existing(names)]
            for source, is_model in sources + [(path, True) for path in _model_folders(options)]:
                if cause := _clash(out, source, is_model):
                    raise InputError(f"cannot write {out}: {cause}; choose another --{option}")


def page_file(given: str, option: str = "out") -> Path:
    if (location := project.lasting(given)).is_remote:
        raise InputError("an HTML page must be written to a local file, not to S3")
    out = Path(location.path)
    if not is_page(given) or out.is_dir():
        raise InputError(f"cannot write {given}: --{option} takes a file whose name ends in .html")
    if not out.parent.is_dir():
        raise InputError(f"cannot write {given}: there is no folder {out.parent}")
    return out


def _clash(out: Path, source: Path, is_model: bool) -> str | None:
    if out.samefile(source):
        return f"it is the input {source}"
    if out.is_dir():
        return f"it holds the input {source}" if _lies_in(source, out) else None
    if not _lies_in(out, source) or out.resolve().suffix.lower() in _NEVER_READ:
        return None
    # Earlier results beside the CIFs may be replaced, so that `predict MODEL . --out FILE` can run twice.
    if is_model or is_corpus(Location.of(source)) or not holds_results(out):
        return f"it is a file of the input {source}"
    return None


def _lies_in(path: Path, folder: Path) -> bool:
    """A link lies both where it stands and where it leads."""
    if not folder.is_dir():
        return False
    stands = path.parent.resolve()
    return any(parent.samefile(folder) for parent in (*path.resolve().parents, stands, *stands.parents))


def _names(options: Options, fields: Sequence[str]) -> list[str]:
    items = (item for field in fields for item in items_of(getattr(options, field, ())))
    return [os.fspath(item) for item in items if isinstance(item, str | os.PathLike) and item]


def _existing(names: Sequence[str]) -> list[Path]:
    # Unlike pathlib, os.path takes a MOFid that is too long for a file name.
    return [Path(name) for name in map(os.path.expanduser, names) if os.path.exists(name)]  # noqa: PTH110


def _model_folders(options: Options) -> Iterator[Path]:
    for model in _names(options, _MODEL_OPTIONS):
        from mofkit.tracking.finding import local_bundle  # Slow to import, and some commands have no model.

        if folder := local_bundle(model):
            yield from (*_existing([model]), folder)
