"""The search syntax that the GitHub stand-in understands."""

import operator
import re
from datetime import UTC, datetime

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "": operator.eq}


def matching(repositories, query):
    """Raises ValueError for a qualifier that it does not know."""
    terms = [term.rpartition(":") if ":" not in term else term.partition(":") for term in query.split()]
    options = {key: value for key, _, value in terms if key in ("in", "fork")}
    forks = {None: (False,), "true": (False, True), "only": (True,)}[options.get("fork")]
    found = [it for it in repositories if it.fork in forks]
    for key, _, value in terms:
        if key not in options:
            found = list(filter(_test(key, value, options.get("in") == "name"), found))
    return found


def _test(key, value, name_only):
    word = value.lower()
    match key:
        case "" if name_only:
            return lambda it: word in it.name.partition("/")[2].lower()
        case "":
            return lambda it: word in f"{it.name} {it.description or ''} {' '.join(it.topics)}".lower()
        case "topic":
            return lambda it: word in it.topics
        case "language":
            return lambda it: word == it.language.lower()
        case "stars":
            return _range("stars", value, int)
        case "created":
            return _range("created", value, _moment)
    raise ValueError(f"The qualifier {key} is not known.")


def _range(field, text, read):
    if ".." in text:
        low, high = map(read, text.split(".."))
        return lambda it: low <= getattr(it, field) <= high
    sign, bound = re.fullmatch(r"([<>]=?|)(.*)", text).groups()
    compare, limit = _COMPARISONS[sign], read(bound)
    return lambda it: compare(getattr(it, field), limit)


def _moment(text):
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
