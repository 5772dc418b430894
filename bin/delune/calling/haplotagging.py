"""The haplotagged copy of a sample's reads."""

import pickle
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from delune.calling.outputs import TAGGED
from delune.files import refuse_overwriting, scratch_in
from delune.genome.windows import WINDOW_SIZE
from delune.reads.alignments import Alignments
from delune.reads.tagging import Tags, copy_with_tags
from delune.stages.haplotags import WindowTags

_BAI_LIMIT = 2**29
# At the usual level, 6, the zlib that pysam uses is much slower than the libdeflate that samtools uses.
_BAM_OPTIONS = ["level=2"]
_CRAM_OPTIONS = ["version=3.0", "store_md=1", "store_nm=1"]  # Not every reader knows version 3.1.


def haplotagged_suffix(alignments: Alignments) -> str:
    return TAGGED[alignments.file.is_cram]


def write_haplotagged(alignments: Alignments, windows: Iterable[WindowTags], output: Path, threads: int = 1) -> None:
    """Copy every record, and index the copy. It is a CRAM if its name says so."""
    cram = output.suffix == ".cram"
    indexes = [Path(f"{output}{suffix}") for suffix in (".bai", ".csi", ".crai")]
    index = indexes[2 if cram else max(alignments.file.lengths) >= _BAI_LIMIT]
    refuse_overwriting([output, *indexes], [alignments.path, alignments.index])
    options = [*(_CRAM_OPTIONS if cram else _BAM_OPTIONS), *[f"nthreads={threads - 1}"] * (threads > 1)]
    with scratch_in(output.parent) as scratch, TemporaryFile(dir=scratch) as file:
        tags_for = lru_cache(1)(_Spool(alignments, windows, file).tags_for)
        copy, copy_index = scratch / f"reads{output.suffix}", scratch / f"reads{index.suffix}"
        try:
            copy_with_tags(alignments.path, copy, copy_index, options, tags_for, alignments.reference)
        except OSError as error:
            raise OSError(f"the tagged reads need a little more room than {alignments.path.name} takes") from error
        copy_index.touch()  # It was finished first, and htslib warns of an index that is older than its file.
        for stale in indexes:
            stale.unlink(missing_ok=True)
        copy.replace(output)
        copy_index.replace(index)


class _Spool:
    """The windows' tags, on disk: a genome's would not fit in memory, and the reads' contigs may be in any order."""

    def __init__(self, alignments: Alignments, windows: Iterable[WindowTags], file: IO[bytes]) -> None:
        self._file = file
        self._places: defaultdict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for tags in windows:
            contig, start, end = tags.window
            self._places[alignments.file.get_tid(contig)].append((end, start, file.tell()))
            pickle.dump(tags[1:], file)
        self._places.pop(-1, None)

    def tags_for(self, contig: int, start: int) -> Tags:
        """From the windows that an alignment starting within a window's length of `start` is likely to reach.

        A molecule in several takes its surest tag.
        """
        places, parts = self._places[contig], [[np.empty(0, np.int64)] * 4]
        for _, first, offset in places[bisect_right(places, start, key=lambda place: place[0]) :]:
            if first >= start + 2 * WINDOW_SIZE:
                break
            self._file.seek(offset)
            parts.append(pickle.load(self._file))
        *columns, log_odds = map(np.concatenate, zip(*parts))
        order = np.lexsort((-log_odds, columns[0]))  # A search finds the first of equal molecules.
        return Tags(*(column[order].astype(np.int64) for column in columns))
