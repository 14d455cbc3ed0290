"""Differentiable forward operators: permittivity and conductivity in, measured fields out."""
