import gzip

import numpy as np
import pytest

from delune.errors import DeluneError
from delune.genome.regions import contained, overlapping, read_bed, union
from delune.genome.windows import WINDOW_SIZE, Window, chunks_of, windows_over

CLEAN = "chr1\t10\t2000\nchr1\t1500\t3000\nchr2\t5\t6\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\t", ";").encode(),
        CLEAN.replace("\t", ",").encode(),
        CLEAN.replace("\t", "  ").replace("\n", " \n\n").encode(),
        CLEAN.replace("\n", "\tname\t0\t+\n").encode(),
        f"My panel, 2026\n\ntrack name=panel\n#comment\nChrom\tStart\tEnd\n{CLEAN}\t\t\n".encode(),
    ],
)
def test_a_bed_as_people_save_it_gives_the_same_regions(tmp_path, saved):
    (tmp_path / "a.bed").write_bytes(saved)
    intervals = read_bed(tmp_path / "a.bed").intervals
    assert {name: pairs.tolist() for name, pairs in intervals.items()} == {"chr1": [[10, 3000]], "chr2": [[5, 6]]}


@pytest.mark.parametrize(
    "line",
    [
        "chr1\t20\t10",
        "chr1\t1,000\t2,000",
        "chr1\t10\t2,000",
        "chr1\t1.5e6\t2e6",
        "chr1:10-20",
        "chr1\t-5\t10",
        "chr1\t\t10",
        "chr1;n/a;10",
        "chr1,5,NaN",
    ],
)
@pytest.mark.parametrize("place", [1, 2])
def test_an_ambiguous_bed_line_is_named(tmp_path, line, place):
    lines = ["chr1\t1\t2"]
    lines.insert(place - 1, line)
    (tmp_path / "a.bed").write_text("\n".join(lines))
    with pytest.raises(DeluneError, match=f"a.bed: line {place} "):
        read_bed(tmp_path / "a.bed")


@pytest.mark.parametrize("count", range(12))
def test_interval_tests_match_sets_of_bases(count):
    rng = np.random.default_rng(count)
    starts = rng.integers(0, 60, size=count + 50)
    spans = np.column_stack([starts, starts + rng.integers(1, 8, size=count + 50)])
    bases = {base for start, end in spans[:count] for base in range(start, end)}
    intervals, queries = union(spans[:count]), spans[count:]
    assert contained(intervals, *queries.T).tolist() == [set(range(*query)) <= bases for query in queries]
    assert overlapping(intervals, *queries.T).tolist() == [bool(set(range(*query)) & bases) for query in queries]


def test_small_contigs_share_a_chunk_and_windows_stay_whole():
    windows = [*windows_over("big", 0, 2 * WINDOW_SIZE + 7), *(Window(f"small{n}", 0, 1000) for n in range(300))]
    assert [len(chunk) for chunk in chunks_of(windows, 200_000)] == [1, 1, *[40] * 7, 21]
