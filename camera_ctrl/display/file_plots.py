"""The plots of each kind of file, for the window and for export alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import simulator
from camera_ctrl.display.calibration import build_calibration_plots
from camera_ctrl.display.frame_plots import Scene, read_scene
from camera_ctrl.display.image_plot import ImagePlot
from camera_ctrl.display.quantities import QUANTITIES
from camera_ctrl.display.ring_plots import build_ring_plots
from camera_ctrl.display.volume_plots import VolumePlot, build_volume_plots
from camera_ctrl.files.calibration import CalibrationFile
from camera_ctrl.files.images import UNCERTAINTY_MAPS, ImageFile
from camera_ctrl.files.result_file import TISSUE_MAPS, ResultFile
from camera_ctrl.files.ring import TomogramFile
from camera_ctrl.files.run_reader import Run
from camera_ctrl.files.volumes import ChangeFile, VolumeFile
from recon.errors import InputError

# A figure shows the available quantities of the first group that has any.
_DEFAULT_GROUPS = (
    (*TISSUE_MAPS, *UNCERTAINTY_MAPS, "tumour"),
    ("currents", "spectrum"),
    ("amplitude", "phase"),
    ("strength",),
    ("gain", "snr", "dead"),
)


@dataclass(frozen=True)
class FilePlots:
    """The available plots of a file by quantity, and the scene behind them if it has frames."""

    path: Path
    plots: Mapping[str, ImagePlot | VolumePlot]
    scene: Scene | None = None

    def get_plot(self, name: str) -> ImagePlot | VolumePlot:
        """Return the plot of the quantity `name`, or raise `InputError` with the reason why not."""
        if name in self.plots:
            return self.plots[name]
        if self.scene is None or name not in QUANTITIES:
            raise InputError(f"{self.path} has no {name!r} to draw: choose from {', '.join(self.plots)}")
        reason = self.scene.get_unavailable_reason(name)
        hint = " Run `mwcam reconstruct` first." if self.scene.image is None else ""
        raise InputError(f"cannot draw {name} of {self.path}. {reason}{hint}")


def read_file_plots(
    file: Run | ResultFile, frame_index: int = 0, phantom: simulator.Phantom | None = None
) -> FilePlots:
    """Read every plot that a file has.

    Args:
        file: An open file.
        frame_index: The frame of a run or of an image file.
        phantom: The phantom from which to add the ground truth of a frame or a volume, as from
            `file.read_phantom()`. A tomogram holds its own.

    Raises:
        InputError: The file is a ring scan, which has no map.
    """
    plots: Mapping[str, ImagePlot | VolumePlot]
    match file:
        case Run() | ImageFile():
            scene = read_scene(file, frame_index, phantom)
            return FilePlots(
                file.path, {name: plot for name in QUANTITIES if (plot := scene.picture(name))}, scene
            )
        case CalibrationFile():
            plots = dict(
                zip(("gain", "snr", "dead"), build_calibration_plots(file.read_calibration()), strict=True)
            )
        case TomogramFile():
            plots = build_ring_plots(file.read_tomogram(), file.read_truth())
        case VolumeFile():
            plots = {
                **build_volume_plots(file.read_volume()),
                **(_sample_truth(file, phantom) if phantom else {}),
            }
        case ChangeFile():
            plots = build_volume_plots(file.read_change())
        case _:
            raise InputError(
                f"{file.path} is a {file.kind}, with no map to draw: invert it, or export a table"
            )
    return FilePlots(file.path, plots)


def select_default_quantities(files: Sequence[FilePlots]) -> list[str]:
    """Return the quantities to draw by default, which all of `files` have. Raises `InputError` if none."""
    for group in _DEFAULT_GROUPS:
        if names := [name for name in group if all(name in file.plots for file in files)]:
            return names
    raise InputError(f"{' and '.join(str(file.path) for file in files)} have no quantity in common")


def _sample_truth(file: VolumeFile, phantom: simulator.Phantom) -> dict[str, VolumePlot]:
    assert file.geometry is not None
    x_m, y_m, z_m = (file.axes_m[axis] for axis in "xyz")
    voxel_geometry = replace(file.geometry, pitch_m=float(x_m[1] - x_m[0]))
    maps = simulator.sample_volume(
        phantom, voxel_geometry, (x_m, y_m, z_m), file.phantom_angle_deg, tissues=()
    )
    return {
        f"true_{name}": VolumePlot.from_axes(values, QUANTITIES[f"true_{name}"], x_m, y_m, z_m)
        for name, values in zip(TISSUE_MAPS, maps, strict=True)
    }
