"""Shards, the split by position, the coverages, and the optimizer."""

import gzip
import tracemalloc

import numpy as np
import pytest

from delune.errors import DeluneError
from delune.genome.regions import Regions
from delune.training import shards
from delune.training.held_out import a_tenth, bases_in, default_held_out, without
from delune.training.shards import Examples, ShardWriter, read_shard, stream
from delune.training.views import ladder


def write_shards(folder, parts):
    folder.mkdir(exist_ok=True)
    writer = ShardWriter(folder / "training")
    for part in range(parts):
        numbers = np.arange(100 * part, 100 * part + 100)
        inputs = {"x": np.repeat(numbers[:, None], 200 + part % 2, axis=1).astype(np.int16)}
        writer.add(Examples(inputs, numbers[:, None] % 2, np.ones(100), numbers))
    writer.flush()
    return sorted(folder.iterdir())


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 50_000)
    monkeypatch.setattr(shards, "BUFFER_BYTES", 300_000)


def test_every_example_is_streamed_once_in_a_seeded_order(tmp_path, small):
    paths = write_shards(tmp_path, 20)
    batches, again, other = (list(stream(paths, 32, np.random.default_rng(seed))) for seed in (1, 1, 2))
    orders = [np.concatenate([batch.positions for batch in each]).tolist() for each in (batches, again, other)]
    assert len(paths) > 5 and sorted(orders[0]) == list(range(2000)) and orders[0] == orders[1] != orders[2]
    assert all(len(b.weights) <= 32 and (b.inputs["x"][:, 0] == b.positions).all() for b in batches)


def test_memory_is_flat_at_ten_times_the_examples(tmp_path, small):
    peaks = []
    for parts in (20, 200):
        tracemalloc.start()
        for _ in stream(write_shards(tmp_path / str(parts), parts), 32, np.random.default_rng(0)):
            pass
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_shards_of_another_version_are_refused(tmp_path):
    (path,) = write_shards(tmp_path, 1)
    path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes()).replace(b'"version": 1', b'"version": 0')))
    with pytest.raises(DeluneError, match="another version"):
        read_shard(path)


def test_the_ladder_is_the_clair_papers():
    depths = [46.82, 34.43, 25.31, 18.61, 13.69, 10.06, 7.40, 5.44, 4.00]
    assert [63.68 * share for share in ladder(63.68, 9)] == pytest.approx(depths, abs=0.01)
    assert ladder(63.68, 0) == ladder(3.5, 9) == []


@pytest.mark.parametrize("seed", range(10))
def test_a_tenth_matches_counting_base_by_base(seed):
    def bases(regions):
        return [(name, at) for name, spans in regions.intervals.items() for span in spans for at in range(*span)]

    rng = np.random.default_rng(seed)
    starts = rng.integers(0, 3000, 30).tolist()
    regions = Regions.of((str(rng.integers(3)), start, start + int(rng.integers(1, 200))) for start in starts)
    block, tenth = bases_in(regions) // 20, a_tenth(regions)
    assert sorted(bases(tenth)) == sorted(b for rank, b in enumerate(bases(regions)) if rank // block % 10 == 4)
    assert set(bases(without(regions, tenth))) == set(bases(regions)) - set(bases(tenth))


@pytest.mark.parametrize(
    ("counts", "name"),
    [({"chr1": 9, "chr20": 2}, "chr20"), ({"1": 9, "20": 2}, "20"), ({"chr1": 2, "chr20": 9}, "a"), ({"chr1": 9}, "a")],
)
def test_chr20_is_held_out_only_if_other_contigs_hold_most_of_the_truth(counts, name):
    assert default_held_out(Regions.of((contig, 0, 1000) for contig in counts), counts)[1].split()[0] == name


def test_ranger_matches_its_papers_algorithms():
    keras = pytest.importorskip("keras")
    from delune.training.optimizers import Ranger

    fast = slow = np.array([1.0, -2.0, 0.5])
    variable, optimizer, mean, square = keras.Variable(fast, dtype="float32"), Ranger(0.1), 0, 0
    for step, gradient in enumerate(np.random.default_rng(0).normal(size=(20, 3)), 1):
        optimizer.apply([keras.ops.array(gradient, "float32")], [variable])
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        length = 1999 - 2 * step * 0.999**step / (1 - 0.999**step)
        change = 0.1 * mean / (1 - 0.9**step)
        if length >= 5:
            change *= np.sqrt((length - 4) * (length - 2) * 1999 / (1995 * 1997 * length) * (1 - 0.999**step) / square)
        fast = fast - change
        if step % 6 == 0:
            fast = slow = (slow + fast) / 2
        assert variable.numpy() == pytest.approx(fast, abs=1e-3)


def test_focal_loss_is_the_clair_papers():
    pytest.importorskip("keras")
    from delune.training.optimizers import focal

    by_hand = -0.25 * 0.4**2 * np.log(0.6) - 0.75 * (0.3**2 * np.log(0.7) + 0.1**2 * np.log(0.9))
    loss = focal(np.array([[0, 1, 0]], np.float32), np.array([[0.3, 0.6, 0.1]], np.float32))
    assert float(loss[0]) == pytest.approx(by_hand, abs=1e-5)


def test_the_cyclical_rate_is_triangular_and_decays_and_the_stepped_one_has_three_levels():
    pytest.importorskip("keras")
    from delune.training.optimizers import SCHEDULES

    cyclical = [SCHEDULES["cyclical"](eighth / 8) for eighth in range(8)]
    assert cyclical[::2] == pytest.approx([1 / 300] * 4) and 1 == cyclical[1] > cyclical[3] > cyclical[5] > cyclical[7]
    assert [SCHEDULES["stepped"](done) for done in (0, 0.6, 0.8, 1)] == pytest.approx([1, 1, 0.1, 0.01])
