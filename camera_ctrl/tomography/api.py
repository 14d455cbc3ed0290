"""The names that camera_ctrl.tomography loads on first use."""

from camera_ctrl.files.ring import DataSet as DataSet
from camera_ctrl.files.ring import load_tomogram as load_tomogram
from camera_ctrl.files.ring import save_scan as save_scan
from camera_ctrl.files.ring import save_tomogram as save_tomogram
from camera_ctrl.jobs.ring import PHANTOMS as PHANTOMS
from camera_ctrl.jobs.ring import invert_file as invert_file
from camera_ctrl.jobs.ring import invert_scan as invert_scan
from camera_ctrl.jobs.ring import read_scan as read_scan
from camera_ctrl.jobs.ring import simulate_file as simulate_file
from camera_ctrl.jobs.ring import simulate_scan as simulate_scan
from recon.ring.cross_section import CrossSection as CrossSection
from recon.ring.cross_section import compute_permittivity_error as compute_permittivity_error
from recon.ring.result import STARTS as STARTS
from recon.ring.result import Tomogram as Tomogram
