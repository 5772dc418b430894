"""Scoring calls against a truth set."""
