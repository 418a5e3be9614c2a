"""The real bundles, which the user mirrors once."""

from pathlib import Path

LIST = Path(__file__).with_name("bundles.txt")
NAMES = LIST.read_text().split()
LARGEST = "sonata-project/SonataAdminBundle"
WITHOUT_MANIFEST = "kriswallsmith/FacebookBundle"

HOW_TO_MIRROR = """The real bundles are missing. Mirror them, and add `--repositories DIR`:

    xargs -I {} git clone --mirror https://github.com/{} DIR/{}.git < benchmarks/bundles.txt"""


def are_mirrored(options):
    return options.repositories and all((options.repositories / f"{name}.git").is_dir() for name in NAMES)
