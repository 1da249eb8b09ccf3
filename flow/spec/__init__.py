"""The spec: what the user asks for. Its sections are the options of the steps that read them."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from sparserx.flow.io import CaptureOptions
from sparserx.flow.io.files import naming
from sparserx.flow.io.options import locate
from sparserx.flow.spec.sources import CASE_NAMES, MatrixOptions, SimulateOptions
from sparserx.flow.spec.text import Tables, assign, parse_setting, read_toml
from sparserx.hdl.options import HardwareOptions
from sparserx.model.design.base import Record
from sparserx.model.design.compression import CompressionOptions
from sparserx.model.design.core import CoreOptions
from sparserx.model.design.faults import explained
from sparserx.model.errors import InputError
from sparserx.model.learning.pulse import SignalOptions

__all__ = ["KEYS", "SECTIONS", "Overrides", "Spec", "SpecLike", "load_spec", "spec_files"]

Overrides = Iterable[str] | Mapping[str, Any]
"""`["compression.outputs=23"]`, or `{"compression.outputs": 23}`."""

SECTIONS: dict[str, type[Record]] = {
    "capture": CaptureOptions,
    "simulate": SimulateOptions,
    "matrix": MatrixOptions,
    "signal": SignalOptions,
    "compression": CompressionOptions,
    "core": CoreOptions,
    "hardware": HardwareOptions,
}
_FIELDS = {
    f"{section}.{key}": field
    for section, options in SECTIONS.items()
    for key, field in options.model_fields.items()
}
KEYS = ["name", "seed", *_FIELDS]
"""Every key that takes a value."""
_PATHS = [key for key, field in _FIELDS.items() if field.annotation in (Path, Path | None)]
_FLAGS = [key for key, field in _FIELDS.items() if field.annotation in (bool, bool | None)]
_TEXTS = [
    "name",
    *_PATHS,
    *(key for key, field in _FIELDS.items() if field.annotation in (str, str | None)),
]
_NAMES = [*KEYS, *SECTIONS, "sweep"]
_SOURCES = ["capture", "simulate", "matrix"]


class Spec(Record):
    """A checked spec, with a field for each section. A fault in it raises `InputError`.

    >>> Spec(simulate={"case": "smooth"}, compression={"outputs": 23}).compression.outputs
    23
    """

    name: str = Field(default="receiver", min_length=1, max_length=200)
    seed: int = Field(default=0, ge=0, lt=2**32)
    capture: CaptureOptions | None = None
    simulate: SimulateOptions | None = None
    matrix: MatrixOptions | None = None
    signal: SignalOptions = Field(default_factory=SignalOptions)
    compression: CompressionOptions = Field(default_factory=CompressionOptions)
    core: CoreOptions = Field(default_factory=CoreOptions)
    hardware: HardwareOptions = Field(default_factory=HardwareOptions)
    sweep: dict[str, list[Any]] = Field(default_factory=dict)
    """The values that `sweep` tries for each key."""

    def __init__(self, /, **tables: Any) -> None:
        for key, value in _settings(tables, KEYS):
            # Validation would take these for 1 and 0.
            if isinstance(value, bool) and key not in _FLAGS:
                raise InputError(f"{key} is {str(value).lower()}, but it is not a switch")
        with explained(_NAMES):
            super().__init__(**tables)

    @classmethod
    def model_validate(cls, obj: Any, **options: Any) -> Self:
        # Pydantic calls `__init__`, but wraps its error in one of its own.
        with explained(_NAMES):
            return super().model_validate(obj, **options)

    @field_validator("name")
    @classmethod
    def _composed(cls, name: str) -> str:
        # macOS stores an accent apart from its letter, which would name another Verilog module.
        return unicodedata.normalize("NFC", name)

    @field_validator("sweep", mode="before")
    @classmethod
    def _flatten(cls, axes: Any) -> Any:
        return dict(_settings(axes)) if isinstance(axes, dict) else axes

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(getattr(self, source) is not None for source in _SOURCES) != 1:
            raise ValueError("a spec has exactly one of [capture], [simulate] and [matrix]")
        options = self.compression
        if self.matrix is not None and (options.method == "coded" or options.bits is not None):
            key = 'method = "coded"' if options.bits is None else "bits"
            raise ValueError(f"a [matrix] spec has no front end, so leave out compression.{key}")
        coded = 'compression.method = "coded"' if options.method == "coded" else None
        if self.core.form == "banded":
            coded, others = 'core.form = "banded"', options.method not in ("auto", "coded")
            if others or options.fixed_word_keys or self.matrix:
                raise ValueError(f"{coded} is for coded designs, which the other keys rule out")
        if coded and self.dense_core_keys:
            raise ValueError(f"{coded} rules out {self.dense_core_keys[0]}; leave one out")
        return self

    @property
    def core_keys(self) -> list[str]:
        """The settings outside `[compression]` that only a design with a core can honour."""
        keys = [f"core.{key}" for key in sorted(self.core.model_fields_set)]
        if self.hardware.block in ("receiver", "core"):
            keys.append(f'hardware.block = "{self.hardware.block}"')
        return [*keys, "hardware.sparse_output"] if self.hardware.sparse_output else keys

    @property
    def dense_core_keys(self) -> list[str]:
        """The settings that the banded core of a coded design cannot honour."""
        core, asked = self.core, self.core_keys[:1]
        settings = {
            f'core.form = "{core.form}"': core.form not in ("auto", "banded"),
            'core.schedule = "textbook"': core.schedule == "textbook",
            "core.shared_table": core.shared_table,
            "core.error_db": "error_db" in core.model_fields_set,
        }
        for key in asked:
            settings[f"{key} with compression.bits"] = self.compression.bits is not None
            settings[f"{key} with hardware.reloadable"] = self.hardware.reloadable
        return [setting for setting, is_set in settings.items() if is_set]

    @property
    def files(self) -> list[Path]:
        """Those that the spec names."""
        return [path for _, path in _settings(self.model_dump(), _PATHS) if path is not None]

    def override(self, overrides: Overrides) -> "Spec":
        """A copy with some keys changed."""
        return _checked(_overridden(self.model_dump(exclude_unset=True), overrides), self.name)


SpecLike = Spec | Path | str
"""A spec, its TOML file, or the name of a standard case."""


def load_spec(spec: SpecLike = "sharp", overrides: Overrides = ()) -> Spec:
    """Read and check a spec. Paths in a file start from its folder, and overrides' from here.

    >>> load_spec("smooth", ["compression.outputs=23"]).compression.outputs
    23
    """
    if isinstance(spec, Spec):
        paths = dict(_settings(spec.model_dump(exclude_unset=True), _PATHS))
        return spec.override(paths).override(overrides)
    path = Path(spec)
    if str(spec) in CASE_NAMES:
        tables: Tables = {"simulate": {"case": str(spec)}}
    elif path.is_file():
        tables = read_toml(path)
        tables = _overridden(tables, dict(_settings(tables, _PATHS)), path.parent.resolve())
    else:
        nearest = get_close_matches(str(spec), CASE_NAMES, 1)
        fix = f"did you mean {nearest[0]}?" if nearest else f"the cases are {', '.join(CASE_NAMES)}"
        raise InputError(f"{spec} is neither a spec file nor a standard case; {fix}")
    return _checked(_overridden({"name": path.stem} | tables, overrides), str(spec))


def spec_files(source: SpecLike, spec: Spec) -> list[Path]:
    """The inputs of a `spec` that was loaded from `source`: its own file, and those it names."""
    own = [] if isinstance(source, Spec) or source in CASE_NAMES else [Path(source)]
    return [*own, *spec.files]


def _whole(path: Path) -> Path:
    """An absolute path. A link keeps its name, so a project whose data are linked in can move."""
    plain = Path(os.path.normpath(path.absolute()))
    return plain if plain.resolve() == path.resolve() else path.resolve()


def _settings(tables: Tables, only: list[str] | None = None) -> Iterable[tuple[str, Any]]:
    """Each dotted key and its value."""
    for name, content in tables.items():
        inner = content.items() if isinstance(content, dict) else [("", content)]
        for key, value in inner:
            dotted = f"{name}.{key}" if key else name
            if only is None or dotted in only:
                yield dotted, value


def _overridden(tables: Tables, overrides: Overrides, folder: Path = Path()) -> Tables:
    if isinstance(overrides, str):
        overrides = [overrides]
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(parse_setting, overrides)
    for key, value in pairs:
        if key in _TEXTS and isinstance(value, int | float | date) and not isinstance(value, bool):
            value = str(value)
        if key in _PATHS and isinstance(value, str | Path):
            if not str(value).isprintable():
                raise InputError(
                    f"{key} is {value!r}, as a backslash in double quotes starts an escape; "
                    "write a Windows path in single quotes, or with forward slashes"
                )
            path = Path(value).expanduser()
            value = _whole(locate(path, folder) if key == "capture.path" else folder / path)
        tables = assign(tables, key, value)
    return tables


def _checked(tables: Tables, origin: str) -> Spec:
    with naming(origin):
        return Spec(**tables)
