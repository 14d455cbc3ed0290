"""The registry of reconstruction methods. Importing it loads no implementation, NumPy or torch."""
