"""The four stages: pileup, phase, full alignment and merge."""
