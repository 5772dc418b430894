"""Alignments as flat arrays: filters and pileup counts."""
