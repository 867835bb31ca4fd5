"""Coverage-guided fuzzing of one parser. Any failure but a clear refusal stops it, and is saved beside the corpus.

pip install atheris
python scripts/fuzz.py coco CORPUS [--seconds 600]
"""

import argparse
import os
import random
import sys
import time
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
with atheris.instrument_imports(include=["ctds"]):
    import ctds.label_formats.studio_results  # noqa: F401  (it loads on first use, too late to be instrumented)
    from label_targets import TARGETS, mutate


def mutator(data: bytes, max_size: int, seed: int) -> bytes:
    rng = random.Random(seed)
    return mutate(data, rng)[:max_size] if rng.random() < 0.7 else atheris.Mutate(data or b" ", max_size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("corpus", type=Path, help="a folder that keeps the inputs found, from run to run")
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time")
    options = parser.parse_args()
    target, corpus, scratch = TARGETS[options.target], options.corpus / options.target, options.corpus / "scratch"
    for folder in (corpus, scratch / options.target):
        folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    started, runs, accepted = time.process_time(), 0, 0

    def test(data: bytes) -> None:
        nonlocal runs, accepted
        runs, accepted = runs + 1, accepted + target.run(data, scratch / options.target)
        if (spent := time.process_time() - started) > options.seconds:
            print(f"| {options.target} | {spent:.0f} CPU s | {runs:,} inputs | {accepted:,} accepted |", flush=True)
            os._exit(0)  # libFuzzer takes an ordinary exit for a crash, and its own limit goes by the clock

    flags = [f"-artifact_prefix={corpus}-", "-max_len=8192", "-timeout=120", "-mutate_depth=2", "-verbosity=0"]
    flags.append("-rss_limit_mb=4096")  # a colour mask at the limit of 120 megapixels takes over 2 GB
    atheris.Setup([sys.argv[0], str(corpus), *flags], test, custom_mutator=mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
