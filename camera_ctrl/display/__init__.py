"""Frames, volumes and tomograms as plots with axes, units and colour scales, and measurements on them."""

from camera_ctrl.display.calibration import build_calibration_plots
from camera_ctrl.display.decimating_buffer import DecimatingBuffer
from camera_ctrl.display.file_plots import FilePlots, read_file_plots
from camera_ctrl.display.frame_plots import Scene, read_scene
from camera_ctrl.display.image_plot import Axis, ColourLimits, ImagePlot, Marker, Quantity
from camera_ctrl.display.probes import line_profile, region_statistics
from camera_ctrl.display.quantities import QUANTITIES, VOLUME_QUANTITIES
from camera_ctrl.display.ring_plots import build_ring_plots
from camera_ctrl.display.volume_plots import PLANES, VolumePlot, build_volume_plots

__all__ = [
    "PLANES",
    "QUANTITIES",
    "VOLUME_QUANTITIES",
    "Axis",
    "ColourLimits",
    "DecimatingBuffer",
    "FilePlots",
    "ImagePlot",
    "Marker",
    "Quantity",
    "Scene",
    "VolumePlot",
    "build_calibration_plots",
    "build_ring_plots",
    "build_volume_plots",
    "line_profile",
    "read_file_plots",
    "read_scene",
    "region_statistics",
]
