"""Optimisers that know no modality."""
