"""Trusted only by claims with integrals, sums, limits or derivatives."""
