"""Wave solvers, for simulation and inversion alike."""
