"""How often a search finds the right real bundle, and how long it takes in a site with 20,000 bundles."""

import json
import socket
from contextlib import suppress
from pathlib import Path
from statistics import median

import requests

from ..harness import Installation, timed, wait_for
from ..report import alone, verdict

HERE = Path(__file__).parent
MODELS = {"words alone": "none", "with the model": "Xenova/all-MiniLM-L6-v2"}
PARTS = ("tuning", "held-out")  # Folders of queries.
TARGETS = {"words alone": 80, "with the model": 95}
QUERIES = ("pdf", "menu", "doctrine cache", "pagin", "user admin form", "config", "use the service class")
QUERIES += ("uploading", "captca", "doctrine translatoin", "pdf zzzzzz", "send mail from a queue")
HOW_TO_MIRROR = """The real bundles are missing. Mirror them, and add `--repositories DIR`:

    xargs -I {} git clone --mirror https://github.com/{} DIR/{}.git < benchmarks/search/bundles.txt"""


def lines(name):
    return [line for line in (HERE / f"{name}.txt").read_text().splitlines() if not line.startswith("#")]


def labelled(name):
    return {key: answers.split() for key, _, answers in (line.partition(":") for line in lines(name))}


def short(name):
    return name.rpartition("/")[2]


def quality(repositories):
    """Index the real bundles on both databases, and judge what each ranking answers."""
    answers = []
    for on_servers in (False, True):
        with Installation(on_servers) as hub:
            hub.run("python", "-m", "benchmarks.search.inside", "index", repositories)
            answers.append({})
            for ranking, model in MODELS.items():
                hub.configure(search_model=model)
                answers[-1][ranking] = json.loads(hub.run("python", "-m", "benchmarks.search.inside", "ask"))
    assert answers[0] == answers[1], "the two databases answered differently"
    for judge in (judge_needs, judge_the_unwanted, judge_alternatives):
        for ranking, found in answers[0].items():
            yield from judge(ranking, found)


def judge_needs(ranking, found):
    for part in PARTS:
        needs = labelled(f"{part}/needs").items()
        hits = [[short(name) in right for name in found["queries"][need]] for need, right in needs]
        among_three = sum(any(each[:3]) for each in hits)
        yield {
            "Ranking": ranking,
            "Needs": f"{part}, {len(hits)}",
            "Right one first": sum(any(each[:1]) for each in hits),
            "Among the first three": f"{among_three} ({among_three / len(hits):.0%})",
            "Nothing found": sum(not each for each in hits),
            "Target": verdict(100 * among_three / len(hits), "%", at_least=TARGETS[ranking]),
        }


def judge_the_unwanted(ranking, found):
    abandoned = labelled("abandoned")
    for part in PARTS:
        needs = labelled(f"{part}/needs").items()
        right = [[name for name in found["queries"][need] if short(name) in ok] for need, ok in needs]
        mixed = [names for names in right if len({name in abandoned for name in names}) == 2]
        nonsense = [found["queries"][each] for each in lines(f"{part}/nonsense")]
        yield {
            "Ranking": ranking,
            "Queries": part,
            "Abandoned above maintained": f"{sum(names[0] in abandoned for names in mixed)} of {len(mixed)}",
            "Nonsense that finds something": f"{sum(map(bool, nonsense))} of {len(nonsense)}",
        }


def judge_alternatives(ranking, found):
    abandoned = labelled("abandoned")
    given = [[short(each) in ok for each in found["alternatives"][name]] for name, ok in abandoned.items()]
    yield {
        "Ranking": ranking,
        "Given a right alternative": f"{sum(map(any, given))} of {sum(map(bool, abandoned.values()))}",
        "Given a wrong one": f"{sum(not all(each) for each in given)} of {len(given)}",
    }


def speed(count, runs):
    """Whole pages over HTTP. The bundles are generated, and their vectors are made up."""
    for on_servers in (False, True):
        with Installation(on_servers) as hub:
            hub.run("python", "-m", "benchmarks.catalogue", count // 20)
            hub.run("python", "-m", "benchmarks.copies", 20, "search")
            for ranking, model in MODELS.items():
                hub.configure(search_model=model)
                if model != "none":
                    hub.run("python", "-m", "benchmarks.search.inside", "invent")
                hub.settle()
                times = time_pages(hub, runs)
                work = f"{'PostgreSQL' if on_servers else 'SQLite'}, {count:,} bundles, {ranking}"
                yield alone(f"{work}: median query", median(times.values()), "ms", at_most=100)
                slowest = max(times, key=times.get)
                yield alone(f"{work}: slowest of {len(times)}, {slowest}", times[slowest], "ms", at_most=100)


def time_pages(hub, runs):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with hub.running("bundlehub", "web", "--port", port), requests.Session() as session:
        session.trust_env = False

        def search(words, symfony=None):
            page = session.get(f"http://127.0.0.1:{port}/search", params={"q": words, "symfony": symfony})
            page.raise_for_status()
            return page.text

        def answers():
            with suppress(requests.ConnectionError):
                return "PdfBundle" in search("pdf")
            return False

        wait_for(answers, pause=0.2, seconds=60)
        return {
            f"{words} {symfony}".strip(): median(timed(search, words, symfony) * 1000 for _ in range(runs))
            for words in QUERIES
            for symfony in ("", "7.4")
        }


def run(options):
    folder = options.repositories
    if folder and all((folder / f"{name}.git").is_dir() for name in lines("bundles")):
        yield from quality(folder)
    else:
        yield HOW_TO_MIRROR
    yield from speed(options.size(20_000, 600), options.size(5, 1))
