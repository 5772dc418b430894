"""What a training run is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from delune.genome.regions import Regions
from delune.reads.candidates import CandidateRule


@dataclass(frozen=True)
class Source:
    """One sample's real reads."""

    bam: Path
    ref: Path
    truth: Path | None = None
    confident: Path | None = None  # where the truth is complete
    regions: Regions | None = None  # nothing outside them is learnt from
    platform: str | None = None  # by default the recipe's, or else what the reads show
    name: str | None = None


@dataclass(frozen=True)
class Recipe:
    """The names are those of the options. What is None takes its default."""

    name: str
    platform: str | None
    sources: Sequence[Source]
    genome: Path | None = None  # to simulate on; by default the first source's reference
    genome_regions: Regions | None = None
    simulated_bases: int | None = None
    planted_bases: int | None = None  # The real reads are planted in afresh until there are this many.
    epochs: int | None = None
    seed: int = 1
    architecture: str | None = None
    # A model's name or folder, "none" to start from scratch, or None for the nearest bundled one of the architecture.
    model: str | None = "none"
    bundled: Path | None = None
    held_out: Regions | None = None  # Never learnt from, and scored. `Regions({})` holds nothing out.
    full_alignment_epochs: int | None = None
    subsamples: int = 9
    batch_size: int | None = None
    learning_rate: float | None = None
    schedule: str | None = None
    precision: str = "float32"
    skip_unification: bool = False
    skip_phasing: bool = False
    candidates: CandidateRule | None = None
