"""Rows so short that a call for each would cost more than sorting them."""
