"""The base class of the readers of mwcam's HDF5 files."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self

from camera_ctrl.files.hdf5 import translate_read_errors
from camera_ctrl.files.registry import open_validated
from recon.errors import InputError


class StoredFile(ABC):
    """An open, read-only file of one `kind`, and a context manager that closes it.

    Raises:
        InputError: `path` is missing, corrupt or of another kind.
    """

    kind: ClassVar[str]

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._file = open_validated(path, self.kind)
        try:
            with translate_read_errors(path):
                self._entry = self._file["entry"]
                self.software = str(self._file.attrs["creator"])
                self._read_metadata()
        except BaseException:
            self._file.close()
            raise

    @abstractmethod
    def read_summary(self) -> dict[str, Any]:
        """Read the file's contents and provenance as plain values."""

    @abstractmethod
    def _read_metadata(self) -> None: ...

    def _require_open(self) -> None:
        if not self._file:
            raise InputError(f"{self.path} has been closed. Read it inside the `with` block.")

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
