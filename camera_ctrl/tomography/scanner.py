"""RingScanner, apart from api.py because it imports the drivers."""

from camera_ctrl.jobs.ring_acquisition import RingScanner as RingScanner
