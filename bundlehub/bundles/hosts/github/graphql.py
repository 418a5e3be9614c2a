"""Many repositories in one request, by the GraphQL API."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from github import Github, GithubException

from ....errors import BadToken, Unavailable
from ....models.bundles.fetched import GitHubRefs, GitHubRepository
from .api import Api, GitHubTimeout, checked, errors_in, reason_in

MAX_BATCH = 100
MAX_TIMEOUTS_IN_A_ROW = 10  # Halving 100 down to one slow repository takes seven.

FACTS = """
fragment facts on Repository {
  id databaseId nameWithOwner description homepageUrl stargazerCount forkCount
  isArchived isFork isPrivate pushedAt
  owner { __typename avatarUrl }
  licenseInfo { spdxId }
  watchers { totalCount }
  issues(states: OPEN) { totalCount }
  pullRequests(states: OPEN) { totalCount }
  repositoryTopics(first: 20) { nodes { topic { name } } }
  defaultBranchRef { name target { oid } }
  refs(refPrefix: "refs/tags/", first: 5, orderBy: {field: TAG_COMMIT_DATE, direction: DESC}) {
    totalCount nodes { name target { oid } }
  }
}
"""
PROBE = "query { rateLimit { remaining } }"

_TOO_HEAVY = re.compile(r"time-?out|timed ?out|in time|RESOURCE_LIMITS_EXCEEDED", re.IGNORECASE)

Wanted = Sequence[tuple[str, str | None]]
Place = tuple[str | int, ...]


def read_many(api: Api, wanted: Wanted) -> Iterator[tuple[int, GitHubRepository | None]]:
    start, size, timeouts = 0, MAX_BATCH, 0
    while batch := wanted[start : start + size]:
        try:
            answers = _ask(api, batch)
        except GitHubTimeout:
            timeouts += 1
            if timeouts == MAX_TIMEOUTS_IN_A_ROW:
                raise
            if timeouts == 2 or len(batch) == 1:
                _query(api, PROBE, {})  # If even this fails, no smaller batch will help.
            if len(batch) == 1:  # This repository was the slow one, so skip it and return to full batches.
                start, size = start + 1, MAX_BATCH
            else:
                size = len(batch) // 2
            continue
        yield from ((start + index, facts) for index, facts in answers)
        start, timeouts = start + len(batch), 0


def _ask(api: Api, batch: Wanted) -> list[tuple[int, GitHubRepository | None]]:
    query, variables, places = build_query(batch)
    data, errors = _query(api, query, variables)
    missing: set[Place] = set()
    failed: set[Place] = set()
    for error in errors:
        path = tuple(error["path"])
        place = path[:2] if path[0] == "nodes" else path[:1]
        (missing if error.get("type") == "NOT_FOUND" and path == place else failed).add(place)

    answers: list[tuple[int, GitHubRepository | None]] = []
    for index, place in enumerate(places):
        if place in missing:
            answers.append((index, None))
        elif place not in failed:
            with suppress(LookupError, TypeError, ValueError):
                node = data["nodes"][place[1]] if place[0] == "nodes" else data[place[0]]
                answers.append((index, _facts(node)))
    return answers


def build_query(batch: Wanted) -> tuple[str, dict[str, Any], list[Place]]:
    """The query, its variables, and the path in the reply at which each repository will stand."""
    parameters, fields = [], []
    variables: dict[str, Any] = {}
    places: list[Place] = []
    for index, (name, node_id) in enumerate(batch):
        if node_id:
            places.append(("nodes", len(variables.setdefault("ids", []))))
            variables["ids"].append(node_id)
        else:
            places.append((f"r{index}",))
            variables[f"o{index}"], _, variables[f"n{index}"] = name.partition("/")
            parameters.append(f"$o{index}: String!, $n{index}: String!")
            fields.append(f"r{index}: repository(owner: $o{index}, name: $n{index}) {{ ...facts }}")
    if "ids" in variables:
        parameters.append("$ids: [ID!]!")
        fields.append("nodes(ids: $ids) { ...facts }")
    return f"query({', '.join(parameters)}) {{ {' '.join(fields)} }}{FACTS}", variables, places


def _query(api: Api, query: str, variables: dict[str, Any]) -> tuple[dict[Any, Any], list[dict[str, Any]]]:
    """Return the reply's data and its errors about single repositories. Raise for any other error."""
    if not api.token:
        raise BadToken("GitHub's GraphQL API needs a token; set GITHUB_TOKEN")

    def send(github: Github) -> Any:
        # PyGithub's own `graphql_query` throws the whole reply away if one repository is missing.
        url, sent = github.requester.graphql_url, {"query": query, "variables": variables}
        headers, body = github.requester.requestJsonAndCheck("POST", url, input=sent)
        kinds = {error.get("type") for error in errors_in(body)}
        if kinds & {"RATE_LIMITED", "RATE_LIMIT"} or "secondary rate limit" in reason_in(body):
            raise GithubException(429, body, headers)  # GraphQL reports its limits with the status 200.
        return body

    body = api.call("graphql", send)
    errors = errors_in(body)
    for error in errors:
        # GitHub quotes a missing repository's name, and TimeoutBundle must not be read as a timeout.
        about_access = error.get("type") in ("NOT_FOUND", "FORBIDDEN")
        if not about_access and _TOO_HEAVY.search(f"{error.get('type')} {error.get('message')}"):
            raise GitHubTimeout(f"GitHub gave up on a query: {reason_in(body)}")
        if error.get("type") == "INSUFFICIENT_SCOPES":
            raise BadToken(f"GITHUB_TOKEN lacks a scope: {reason_in(body)}")
    data = body.get("data") if isinstance(body, dict) else None
    placed = all(isinstance(error.get("path"), list) and error["path"] for error in errors)
    if not isinstance(data, dict) or not placed:
        raise Unavailable(f"GitHub's answer holds no data: {reason_in(body) or 'not a reply of its API'}")
    return data, errors


def _facts(node: dict[str, Any]) -> GitHubRepository:
    owner, branch, tags = node["owner"], node["defaultBranchRef"], node["refs"]
    # The fields of an Organization need the scope read:org, but any token may see the id in its avatar's URL.
    owner_id = re.search(r"/u/(\d+)", owner["avatarUrl"])
    return checked(
        id=node["databaseId"],
        node_id=node["id"],
        name=node["nameWithOwner"],
        owner_id=int(owner_id[1]) if owner_id else None,
        owner_kind="organization" if owner["__typename"] == "Organization" else "user",
        description=node["description"],
        homepage=node["homepageUrl"],
        stars=node["stargazerCount"],
        forks=node["forkCount"],
        watchers=node["watchers"]["totalCount"],
        # REST counts pull requests among the issues, and cannot tell them apart.
        open_issues=node["issues"]["totalCount"] + node["pullRequests"]["totalCount"],
        license=node["licenseInfo"] and node["licenseInfo"]["spdxId"],
        topics=[entry["topic"]["name"] for entry in node["repositoryTopics"]["nodes"]],
        archived=node["isArchived"],
        fork=node["isFork"],
        private=node["isPrivate"],
        pushed_at=node["pushedAt"],
        refs=GitHubRefs(
            branch=branch["name"] if branch else None,
            head=branch["target"]["oid"] if branch else None,
            tag_count=tags["totalCount"],
            newest_tags={tag["name"]: tag["target"]["oid"] for tag in tags["nodes"]},
        ),
    )
