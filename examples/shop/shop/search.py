"""Keeps the search table equal to the web catalog."""

from django.db import close_old_connections

import bundlehub

from .models import SearchEntry


@bundlehub.on("product.changed", replay=True)  # The replay brings the entries that exist already.
def mirror_catalog(event: bundlehub.Event) -> None:
    close_old_connections()  # Django replaces a broken connection between requests, but a worker has none.
    if event.data.get("channel") != "web":
        return
    sku, after = event.data["sku"], event.data["after"]
    if after is None:
        SearchEntry.objects.filter(sku=sku).delete()
    else:
        changed = {field: after[field] for field in ("name", "description") if field in after}
        SearchEntry.objects.update_or_create(sku=sku, defaults=changed)
