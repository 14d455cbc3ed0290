"""One line of a diagnostic report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class CheckResult:
    """`detail` is what was observed. `advice` is what to try, unless an error in `detail` already says so."""

    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    advice: str = ""
