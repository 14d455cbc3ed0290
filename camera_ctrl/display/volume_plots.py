"""The plots of 3D maps, which are drawn as three slices through one point."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

import recon
from camera_ctrl.display.image_plot import Axis, ImagePlot, Marker, Quantity
from camera_ctrl.display.quantities import QUANTITIES, VOLUME_QUANTITIES

PLANES = (("x", "z"), ("y", "z"), ("x", "y"))
STOPPED_WARNING = "STOPPED before convergence"

_CHANGE_MARKER_RADIUS_MM = 8.0
_UNTESTED_STRENGTH = Quantity("Strength of change", "", "inferno")


@dataclass(frozen=True, eq=False)
class VolumePlot:
    """A 3D map ready to slice.

    Attributes:
        values: [z, y, x].
        axes: Keyed "x", "y" and "z", in millimetres.
        markers: Findings, most significant first. A slice shows those that it intersects.
        warning: Text that must be drawn on every slice.
    """

    values: np.ndarray
    axes: dict[str, Axis]
    quantity: Quantity
    markers: tuple[Marker, ...] = ()
    warning: str = ""

    @classmethod
    def from_axes(
        cls, values: np.ndarray, quantity: Quantity, x_m: np.ndarray, y_m: np.ndarray, z_m: np.ndarray
    ) -> VolumePlot:
        """Build a plot whose colour limits are fixed from the whole volume, so that all slices share them."""
        axes = {name: Axis.from_metres(name, axis) for name, axis in zip("xyz", (x_m, y_m, z_m), strict=True)}
        return cls(values, axes, replace(quantity, limits=quantity.compute_limits(values)))

    @property
    def default_point_mm(self) -> dict[str, float]:
        """The point to slice through: the most significant finding, or else the origin."""
        return dict(zip("xyz", self.markers[0].centre if self.markers else (0.0, 0.0, 0.0), strict=True))

    def get_slice(self, horizontal: str, vertical: str, point_mm: Mapping[str, float]) -> ImagePlot:
        """Return the layer nearest to `point_mm`, in the plane (`horizontal`, `vertical`) of `PLANES`."""
        (normal,) = set("xyz") - {horizontal, vertical}
        centres = self.axes[normal].centres
        layer = int(np.argmin(np.abs(centres - point_mm[normal])))
        markers = []
        for marker in self.markers:
            centre = dict(zip("xyz", marker.centre, strict=True))
            if abs(centre[normal] - centres[layer]) <= max(marker.radius, self.axes[normal].step):
                markers.append(marker._replace(centre=(centre[horizontal], centre[vertical])))
        return ImagePlot(
            np.take(self.values, layer, axis="zyx".index(normal)),
            self.axes[horizontal],
            self.axes[vertical],
            self.quantity,
            warning=self.warning,
            subtitle=f"{normal} = {centres[layer]:z.1f} mm",
            markers=tuple(markers),
        )


def build_volume_plots(result: recon.Volume | recon.Change) -> dict[str, VolumePlot]:
    """Build the plots of a volume or of a change, with its findings marked.

    Returns:
        By name: "permittivity", "conductivity" and a validated "tumour" score; or "strength" for a change.
    """
    if isinstance(result, recon.Change):
        return {"strength": _build_change_plot(result)}
    markers = tuple(
        Marker(_convert_to_mm(found.position_m), 1e3 * found.diameter_m / 2, f"{found.significance:.1f} σ")
        for found in sorted(result.detections, key=lambda detection: -detection.significance)
    )
    quantities = {name: QUANTITIES[name] for name in ("permittivity", "conductivity")}
    if result.tumour is not None and result.tumour_validated:
        quantities["tumour"] = VOLUME_QUANTITIES["tumour"]
    return {
        name: replace(
            VolumePlot.from_axes(getattr(result, name), quantity, result.x_m, result.y_m, result.z_m),
            markers=markers,
            warning=STOPPED_WARNING if result.stopped else "",
        )
        for name, quantity in quantities.items()
    }


def _build_change_plot(change: recon.Change) -> VolumePlot:
    quantity, label = _UNTESTED_STRENGTH, "not tested"
    if change.significance is not None:
        quantity, label = VOLUME_QUANTITIES["strength"], f"{change.significance:.1f} σ"
        # The scale includes the threshold, so that noise is not stretched into apparent findings.
        limits = quantity.compute_limits(np.array([change.significance, change.threshold or 0]))
        quantity = replace(quantity, limits=limits)
    plot = VolumePlot.from_axes(change.strength, quantity, change.x_m, change.y_m, change.z_m)
    if change.peak_m is None:
        return plot
    return replace(plot, markers=(Marker(_convert_to_mm(change.peak_m), _CHANGE_MARKER_RADIUS_MM, label),))


def _convert_to_mm(point_m: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(1e3 * coordinate for coordinate in point_m)
