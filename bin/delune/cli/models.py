"""List the bundled and published models, or fetch published ones ahead of time."""

import argparse

from delune.errors import DeluneError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "fetch"), default="list", help="default: %(default)s")
    parser.add_argument("names", nargs="*", metavar="NAME", help="the published models to fetch")
    parser.epilog = "DELUNE_CACHE sets where models are kept, and DELUNE_MODEL_MIRROR where they come from."


def run(arguments: argparse.Namespace) -> None:
    if bool(arguments.names) != (arguments.action == "fetch"):
        raise DeluneError("Run `delune models` to list the models, or `delune models fetch NAME` to fetch one.")
    if arguments.names:
        _fetch(arguments.names)
    else:
        print("\n".join(_listing()))


def _fetch(names: list[str]) -> None:
    from delune.files import cache_folder, scratch_in
    from delune.models.clair3_import import find_clair3, import_clair3
    from delune.models.folder import bundled_folder
    from delune.models.published import catalogue, fetch

    published = catalogue(bundled_folder())
    for name in names:
        if name not in published:
            raise DeluneError(f"{name}: no published model has this name. See `delune models`.")
    for name in names:
        with scratch_in(cache_folder() / "published"):  # A run makes do without a cache, but this is all about it.
            folder = fetch(published[name])
        import_clair3(find_clair3(folder), name, published[name].platform)
        print(folder)


def _listing() -> list[str]:
    from delune.files import cache_folder
    from delune.models.folder import bundled_folder, bundled_models
    from delune.models.published import cached_place, catalogue

    bundled = sorted(bundled_models(bundled_folder()), key=lambda model: model.name)
    published = catalogue(bundled_folder()).values()
    width = max(len(model.name) for model in published)
    lines = ["Bundled"]
    lines += [
        f"  {model.name:{width}}  trained on {model.training.get('summary', 'unknown data')}" for model in bundled
    ]
    for maker, licence in dict.fromkeys((model.maker, model.licence) for model in published):
        lines += ["", f"Published by {maker}", f"Licence: {licence}"]
        for model in (model for model in published if model.maker == maker):
            mark = "*" if (cache_folder() / cached_place(model)).is_dir() else " "
            lines.append(f"{mark} {model.name:{width}}  {model.reads}")
    return [*lines, "", f"* is in {cache_folder() / 'published'}"]
