"""Chains of facts. A derivation trusts terms, binding, reading, opaque and rules, and no tactic."""
