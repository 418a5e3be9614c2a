"""Stand-ins for Mastodon, X, SearXNG and feeds."""

from datetime import UTC, datetime
from html import escape

from werkzeug.wrappers import Response

from .http import FakeService, json_response


class FakeMastodon(FakeService):
    """With a `token`, the instance wants it."""

    def __init__(self, token=None):
        super().__init__()
        self.token = token
        self.posts = []

    def post(self, *links, text="New bundle", tag="symfony"):
        """Each link is written as Mastodon writes it, with its label in pieces."""
        anchors = (
            f'<a href="{link}"><span class="ellipsis">{link[:30]}</span><span>{link[30:]}</span></a>'
            for link in map(escape, links)
        )
        content = f"<p>{escape(text)} {' '.join(anchors)}</p>"
        self.posts.append((len(self.posts) + 1, tag, content))

    def limit_headers(self, until):
        return {"X-RateLimit-Reset": datetime.fromtimestamp(until, UTC).isoformat()}

    def answer(self, request):
        prefix, _, wanted = request.path.rpartition("/")
        if not prefix.endswith("/api/v1/timelines/tag"):
            return 404
        if self.token and "Authorization" not in request.headers:
            return json_response({"error": "This method requires an authenticated user"}, 422)
        if self.token and request.headers["Authorization"] != f"Bearer {self.token}":
            return json_response({"error": "The access token is invalid"}, 401)
        low, high = int(request.args.get("min_id", 0)), float(request.args.get("max_id", "inf"))
        size = min(int(request.args.get("limit", 20)), 40)
        found = [
            {"id": str(id), "content": content}
            for id, tag, content in self.posts
            if tag == wanted and low < id < high
        ]
        return json_response((found[:size] if "min_id" in request.args else found[-size:])[::-1])


class FakeX(FakeService):
    def __init__(self, token="x-loopback-token"):
        super().__init__()
        self.token = token
        self.posts = []
        self._expired = 0

    def post(self, *links, long=False):
        """A long post has its links past the part that `entities` covers."""
        text = {
            "entities": {"urls": [{"url": "https://short.example/1", "expanded_url": link} for link in links]}
        }
        self.posts.append({"id": str(len(self.posts) + 1), **({"note_tweet": text} if long else text)})

    def expire(self):
        """Let every post so far fall out of the seven days that the search covers."""
        self._expired = len(self.posts)

    def limit_headers(self, until):
        return {"x-rate-limit-reset": str(until)}

    def answer(self, request):
        if not request.path.endswith("/2/tweets/search/recent"):
            return 404
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return json_response({"title": "Unauthorized"}, 401)
        since, size = int(request.args.get("since_id", 0)), int(request.args.get("max_results", 10))
        if 0 < since <= self._expired or not 10 <= size <= 100 or not request.args.get("query"):
            return json_response({"title": "Invalid Request"}, 400)
        found = self.posts[max(since, self._expired) : int(request.args.get("next_token", len(self.posts)))][
            ::-1
        ]
        fields = {"id", *request.args.get("tweet.fields", "").split(",")}
        page = [{key: post[key] for key in post.keys() & fields} for post in found[:size]]
        if not page:
            return json_response({"meta": {"result_count": 0}})
        more = {"next_token": found[size]["id"]} if len(found) > size else {}
        return json_response(
            {"data": page, "meta": {"newest_id": page[0]["id"], "result_count": len(page), **more}}
        )


class FakeSearxng(FakeService):
    def __init__(self):
        super().__init__()
        self.json_enabled = True
        self.limiter = False
        self.unresponsive_engines = []
        self.results = []

    def add(self, url, content="", query=None):
        """A result for that query, or for any."""
        self.results.append((query, {"url": url, "title": "A result", "content": content}))

    def answer(self, request):
        if not request.path.endswith("/search"):
            return 404
        if self.limiter:
            return Response("Too Many Requests", 429)
        if request.args.get("format") != "json":
            return Response("<html>Results</html>", content_type="text/html")
        if not self.json_enabled:
            return 403
        found = [result for query, result in self.results if query in (None, request.args["q"])]
        start = (int(request.args.get("pageno", 1)) - 1) * 10
        return json_response(
            {"results": found[start : start + 10], "unresponsive_engines": self.unresponsive_engines}
        )


class FakeFeed(FakeService):
    """The same entries as RSS at any path that ends in /rss, and as Atom at /atom."""

    def __init__(self):
        super().__init__()
        self.entries = []

    def add(self, link, html="", title="An entry"):
        self.entries.append((escape(title), escape(link), escape(html)))

    def answer(self, request):
        if request.path.endswith("/rss"):
            frame = '<rss version="2.0"><channel><title>News</title>{}</channel></rss>'
            entry = "<item><title>{}</title><link>{}</link><description>{}</description></item>"
        elif request.path.endswith("/atom"):
            frame = '<feed xmlns="http://www.w3.org/2005/Atom"><title>News</title>{}</feed>'
            entry = '<entry><title>{}</title><link href="{}"/><content type="html">{}</content></entry>'
        else:
            return 404
        body = frame.format("".join(entry.format(*values) for values in self.entries))
        return Response(body, content_type="application/xml")
