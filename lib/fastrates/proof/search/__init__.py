"""Proposes witnesses, antiderivatives and formulas for sums. Nothing here is trusted."""
