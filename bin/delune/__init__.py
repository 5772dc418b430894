"""Delune: a germline small-variant caller for ONT, PacBio HiFi and Illumina reads."""

__version__ = "0.2.0"
