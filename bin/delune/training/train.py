"""A whole training run without Nextflow: the plan, each stage's examples and fitting, and the assessment."""

import hashlib
import logging
import multiprocessing
import pickle
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path

from tqdm import tqdm

from delune.errors import DeluneError
from delune.files import scratch_in
from delune.models.folder import Model
from delune.training.assessment import finish
from delune.training.planning import load, make_plan
from delune.training.recipe import Recipe
from delune.training.sharding import write_examples

log = logging.getLogger(__name__)


def train(recipe: Recipe, folder: Path, work: Path, threads: int = 1) -> Model:
    """Write a model into `folder`, which exists. Given the same recipe and `work`, a stopped run carries on."""
    work = _work_for(recipe, work)
    plan, fitted = work / "plan", work / "fitted"
    _once(plan, partial(make_plan, recipe))
    chunks, stages = sorted((plan / "chunks").iterdir()), list(load(plan / "plan.pickle").model.stages)
    for stage in stages:
        log.info("Making examples for the %s network.", stage)
        steps = {
            work / stage / chunk.stem: partial(
                write_examples, plan, chunk, stage, work / "made" / chunk.stem, fitted / stages[0]
            )
            for chunk in chunks
        }
        _each_once(steps, threads)

        from delune.training.fitting import fit_stage  # Keras takes seconds to load: bad input is refused before.

        _once(fitted / stage, partial(fit_stage, plan, stage, list(steps), work))
    return finish(plan, [fitted / stage for stage in stages], folder)


def _work_for(recipe: Recipe, work: Path) -> Path:
    """A folder that only this recipe, these files and this code share. Those of other runs stay, to be resumed."""
    files = [path for s in recipe.sources for path in (s.bam, s.ref, s.truth, s.confident)] + [recipe.genome]
    files += sorted(Path(recipe.model or "none").glob("*.npz")) + sorted(Path(__file__).parent.parent.rglob("*.py"))
    stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in files if path and path.exists()]
    own = work / f"run-{hashlib.sha256(pickle.dumps([recipe, stamps])).hexdigest()[:16]}"
    if not own.exists() and any(work.glob("run-*")):
        log.info("The unfinished run here had other inputs or options, so it is not resumed.")
    return own


def _once(output: Path, write: Callable[[Path], None]) -> None:
    """Have `write` fill a folder, which appears only when it is whole."""
    if not output.exists():
        with scratch_in(output.parent) as scratch:
            (scratch / "output").mkdir()
            write(scratch / "output")
            (scratch / "output").replace(output)


def _each_once(steps: Mapping[Path, Callable[[Path], None]], threads: int) -> None:
    # TensorFlow may be loaded by now, and its threads do not survive a fork.
    pool = ProcessPoolExecutor(threads, multiprocessing.get_context("spawn"))
    try:
        done = (pool.map if threads > 1 else map)(_once, steps, steps.values())
        for _ in tqdm(done, "Examples", len(steps), leave=False, unit="chunk", disable=None):
            pass
    except BrokenProcessPool as error:
        raise DeluneError("a worker was killed, most likely for lack of memory. Lower --threads.") from error
    finally:
        for worker in multiprocessing.active_children():
            worker.kill()
        pool.shutdown(cancel_futures=True)
