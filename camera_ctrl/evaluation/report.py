"""The result of an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

type Cell = str | float | None
type Rows = list[list[Cell]]
type Sample = dict[str, Cell]


@dataclass(frozen=True)
class Table:
    """A summary for the terminal. A row is a name and its figures; None or NaN means not applicable."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def format_cells(self) -> list[list[str]]:
        """Return the rows as text, with three significant digits."""
        return [[_format_cell(value) for value in row] for row in self.rows]


def _format_cell(value: Cell) -> str:
    if isinstance(value, str):
        return value
    if value is None or np.isnan(value):
        return "-"
    return f"{value:.3f}" if 0 < abs(value) < 1 else f"{value:.3g}"


@dataclass(frozen=True)
class Case:
    """The ground truth and the estimate of one phantom, each [(permittivity, conductivity), row, column]."""

    label: str
    truth: np.ndarray
    estimate: np.ndarray


@dataclass(frozen=True)
class Report:
    """Everything that one evaluation found.

    Attributes:
        tables: Summaries over the samples.
        cases: The samples to draw.
        axes_m: The (horizontal, vertical) coordinates of their maps.
        axis_names: The letters of those axes.
        samples: A row of named values for each sample and method.
        warnings: What the user must know before relying on the scores.
    """

    tables: Sequence[Table]
    cases: Sequence[Case] = ()
    axes_m: Sequence[np.ndarray] = ()
    axis_names: str = "xz"
    samples: Sequence[Sample] = ()
    warnings: Sequence[str] = ()


def list_samples(columns: Mapping[str, object]) -> list[Sample]:
    """Return the rows of `columns`, each of which has a value for every sample, or one value for all."""
    arrays = np.broadcast_arrays(*(np.atleast_1d(np.asarray(values)) for values in columns.values()))
    return [dict(zip(columns, row, strict=True)) for row in zip(*(a.tolist() for a in arrays), strict=True)]


def select_best_median_worst(
    names: Sequence[str], errors: np.ndarray, truth: np.ndarray, estimate: np.ndarray
) -> list[Case]:
    """Return the cases with the smallest, median and largest finite value of `errors` [sample]."""
    order = np.argsort(errors)[: np.isfinite(errors).sum()]
    if not len(order):
        return []
    picks = zip(("best", "median", "worst"), order[[0, len(order) // 2, -1]], strict=True)
    return [Case(f"{rank}: {names[n]}, {errors[n]:.2f}", truth[n], estimate[n]) for rank, n in picks]
