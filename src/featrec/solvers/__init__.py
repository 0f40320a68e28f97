"""Least squares and its relatives: arrays in, arrays out."""
