"""What every "proved" trusts."""
