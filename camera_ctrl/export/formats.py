"""The registry of export formats. It imports no writer, so help texts and file dialogs can read it."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from recon.errors import InputError

type ContentType = Literal["figure", "table", "volume", "series"]

# The kinds of file that each type of content can be made from.
_SOURCE_KINDS: dict[ContentType, tuple[str, ...]] = {
    "figure": ("run", "images", "volume", "change", "calibration", "tomogram"),
    "table": ("run", "images", "volume", "change", "calibration", "tomogram", "ring-scan"),
    "volume": ("volume", "change"),
    "series": ("run", "images"),
}


@dataclass(frozen=True)
class ExportFormat:
    """One output format.

    Attributes:
        suffixes: The lower-case endings of the file names that select it.
        content_type: What its writer takes: a `FigureContent` for "figure", an `ExportTable` for "table" and
            "volume", and a `PlotSeries` for "series".
        writer: "module:function" within this package. It is called with the content and an `ExportTarget`.
        holds_one_array: The file holds one array, by default the first.
    """

    title: str
    suffixes: tuple[str, ...]
    content_type: ContentType
    writer: str
    holds_one_array: bool = False

    @property
    def source_kinds(self) -> tuple[str, ...]:
        return _SOURCE_KINDS[self.content_type]

    def load_writer(self) -> Callable[..., None]:
        """Import and return the writer."""
        return pkgutil.resolve_name(f"{__package__}.{self.writer}")


EXPORT_FORMATS = (
    ExportFormat("PNG figure", (".png",), "figure", "figures:write_figure"),
    ExportFormat("PDF figure", (".pdf",), "figure", "figures:write_figure"),
    ExportFormat("SVG figure", (".svg",), "figure", "figures:write_figure"),
    ExportFormat("MATLAB file", (".mat",), "table", "table_writers:write_mat"),
    ExportFormat("CSV table", (".csv",), "table", "table_writers:write_csv"),
    ExportFormat("NIfTI volume", (".nii", ".nii.gz"), "volume", "volume_writers:write_nifti", True),
    ExportFormat("VTK volume", (".vti",), "volume", "volume_writers:write_vti"),
    ExportFormat("TIFF stack", (".tif", ".tiff"), "series", "series_writers:write_tiff"),
    ExportFormat("MP4 movie", (".mp4",), "series", "series_writers:write_movie"),
)


def list_export_formats(kind: str) -> list[ExportFormat]:
    """Return the formats that a file of `kind`, such as "run" or "volume", can be exported to."""
    return [export_format for export_format in EXPORT_FORMATS if kind in export_format.source_kinds]


def format_suffixes(kind: str | None = None) -> str:
    """Return the suffixes of the formats for files of `kind`, or of all formats, as text."""
    formats = EXPORT_FORMATS if kind is None else list_export_formats(kind)
    return ", ".join(suffix for export_format in formats for suffix in export_format.suffixes)


def find_export_format(path: str | Path) -> ExportFormat:
    """Return the format that the suffix of `path` selects, or raise `InputError` if there is none."""
    for export_format in EXPORT_FORMATS:
        if Path(path).name.lower().endswith(export_format.suffixes):
            return export_format
    raise InputError(f"cannot export to {path}: its name must end in one of {format_suffixes()}")
