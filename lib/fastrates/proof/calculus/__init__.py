"""Trusted only by claims with integrals, sums, products, limits or derivatives.

A closed form may be suggested by ``search``. The prover must then confirm it, on the whole range
and for all values of the parameters.
"""
