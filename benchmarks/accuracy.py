"""Score Delune beside its peers on real reads, by cross-validation over positions, at full depth, 20x and 10x."""

import argparse
import logging
import shutil
import sys
from collections import defaultdict
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path

import numpy as np
from folds import FOLDS, Place, reads_at, scored_regions
from outcomes import at_best_cut, counts, error, outcomes_of, share_interval
from peers import Caller, installed_peers

from delune.cli.main import main as delune
from delune.models.folder import bundled_folder, load_model

sys.path.append(str(Path(__file__).parent.parent / "models"))

DELUNE, UNPHASED = "Delune", "Delune, unphased"
DRAWS = 3  # Subsamples at each lower depth. Their counts are averaged, so that the three depths weigh the same.
RUNS = [(0, 0, 1.0)] + [(depth, seed, 1 / DRAWS) for depth in (20, 10) for seed in range(DRAWS)]


def call_with_delune(model: Path, bam: Path, ref: Path, reads: str, region: str, vcf: Path) -> None:
    bed = bam.with_suffix(".bed")
    bed.write_text(region.replace(":", "\t").replace("-", "\t") + "\n")
    options = {"bam": bam, "ref": ref, "model": model, "regions": bed, "output": vcf, "threads": 1}
    delune(["call", *(f"--{name}={value}" for name, value in options.items())])


def unphased(model: Path, folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    loaded = load_model(model)
    replace(loaded, routing=replace(loaded.routing, phasing=inf)).copy_for_calling(folder)
    return folder


def twin(data: Path, name: str, folder: Path) -> Path:
    """The bundled model's recipe, with fold A in place of fold B. It is kept between runs."""
    if not (folder / "model.json").exists():
        from rebuild import build

        build(data, name, folder, "A")
    return folder


def score_place(data: Path, name: str, place: Place, callers: dict[str, Caller], work: Path) -> dict[str, np.ndarray]:
    ref, truth = data / place.name / "ref.fa.gz", data / place.name / "truth.vcf.gz"
    regions, rows = scored_regions(data, place, work), defaultdict(list)
    for depth, seed, weight in RUNS:
        folder = work / f"{place.name}_{place.start}_{depth or 'full'}_{seed}"
        bam = reads_at(data, place, depth, seed, folder)
        for caller, call in callers.items():
            ours = caller.startswith(DELUNE)
            kept = folder / f"{caller}.npy"
            if ours or not kept.exists():
                vcf = folder / f"{caller}.vcf{'.gz' * ours}"
                call(bam, ref, name, place.region, vcf)
                np.save(kept, outcomes_of(vcf, truth, ref, regions, depth, weight))
            rows[caller].append(np.load(kept))
    return {caller: np.concatenate(parts) for caller, parts in rows.items()}


def score_model(arguments: argparse.Namespace, name: str) -> dict[str, dict[str, np.ndarray]]:
    """For SNPs and for indels, each caller's outcomes. Peers get the QUAL cut that suits them best."""
    data, work, peers, places = arguments.data, arguments.work, installed_peers(name), []
    for fold in sorted(FOLDS[name].keys() & set(arguments.folds)):
        model = twin(data, name, work / f"twin_{name}") if fold == "B" else arguments.models / name
        ours = {DELUNE: model, UNPHASED: unphased(model, work / "unphased")}
        callers = {caller: partial(call_with_delune, folder) for caller, folder in ours.items()}
        places += [score_place(data, name, place, callers | peers, work) for place in FOLDS[name][fold]]
    pooled = {caller: np.concatenate([place[caller] for place in places]) for caller in (places or [{}])[0]}
    return {
        kind: {
            caller: (at_best_cut if caller in peers else np.asarray)(rows[rows["snp"] == (kind == "SNP")])
            for caller, rows in pooled.items()
        }
        for kind in ("SNP", "Indel")
    }


def _figures(rows: np.ndarray) -> dict[str, float]:
    true, missed, false = (round(count, 1) for count in counts(rows))
    return {"true": true, "missed": missed, "false": false, "f1": round(1 - error(rows), 4)}


def print_rows(name: str, kind: str, scores: dict[str, np.ndarray]) -> None:
    peers = [caller for caller in scores if not caller.startswith(DELUNE)]
    for caller, rows in scores.items():
        at_depths = [counts(rows[rows["depth"] == depth]) for depth in (0, 20, 10)]
        cells = [f"{round(missed, 1):g} + {round(false, 1):g}" for _, missed, false in at_depths]
        share = ""
        if caller == DELUNE and peers:
            best = min((scores[peer] for peer in peers), key=error)
            low, high = share_interval(rows, best)
            share = f"{error(rows) / error(best):.2f} ({low:.2f} to {high:.2f})"
        cells = [name, f"{at_depths[0][0]:g} {kind}s", caller, *cells, f"{1 - error(rows):.4f}", share]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real read sets")
    parser.add_argument("work", type=Path, help="keeps the subsamples, the peers' results and the twins between runs")
    parser.add_argument("--models", type=Path, default=bundled_folder())
    parser.add_argument("--names", nargs="+", default=list(FOLDS))
    parser.add_argument("--folds", default="ABC", help="B needs a twin of each model, which takes minutes to train")
    parser.add_argument("--record", action="store_true", help="write Delune's counts into each model.json")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.WARNING)
    print(
        "| reads | true | caller | missed + false, full depth | 20x | 10x | F1, pooled | 1 - F1 over the best peer's |"
    )
    print("|---" * 8 + "|")
    for name in arguments.names:
        scores = score_model(arguments, name)
        for kind, by_caller in scores.items():
            print_rows(name, kind, by_caller)
        if arguments.record:
            accuracy = {
                label: {kind: _figures(own[DELUNE][own[DELUNE]["depth"] == depth]) for kind, own in scores.items()}
                for label, depth in (("full", 0), ("20x", 20), ("10x", 10))
            }
            folder = arguments.models / name
            scored_on = "real reads, by cross-validation over positions"
            replace(load_model(folder), accuracy={"scored_on": scored_on, **accuracy}).describe(folder)


if __name__ == "__main__":
    main()
