"""The empty-tank calibration, and the pure functions that convert readings to a scattered field."""
