import hashlib
import hmac

from django.conf import settings
from django.db.models import Exists, Min, OuterRef, Q
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

import bundlehub
from bundlehub.errors import BadInput, LimitExceeded

from .models import Article, Price, Product, SearchEntry, Stock

PAGE_SIZE = 50


def category_page(request: HttpRequest, city: str, category: str) -> HttpResponse:
    """What is in stock in this city, cheapest first. A price counts only where the article is in stock."""
    catalog = Product.objects.filter(channel="web")
    in_stock = Stock.objects.filter(
        sku=OuterRef("sku"), city=city, location=OuterRef("location"), quantity__gt=0
    )
    prices = dict(
        Price.objects.filter(Exists(in_stock), city=city, currency="EUR")
        .filter(sku__in=Article.objects.filter(category=category).values("sku"))
        .filter(sku__in=catalog.values("sku"))
        .values_list("sku")
        .annotate(lowest=Min("price"))
        .order_by("lowest", "sku")[:PAGE_SIZE]
    )
    products = {product.sku: product for product in catalog.filter(sku__in=prices)}
    try:
        # Unlike `quantity`, `available` lets no warehouse's shortage take from another's shelf.
        available = {total.sku: total.available for total in bundlehub.get_totals(prices, city=city)}
    except BadInput:
        raise Http404("We have no warehouse in that city.") from None
    rows = [(products[sku], price, available.get(sku, 0)) for sku, price in prices.items() if sku in products]
    return render(request, "category.html", {"city": city, "category": category, "rows": rows})


def search(request: HttpRequest) -> JsonResponse:
    words = request.GET.get("q", "")
    found = SearchEntry.objects.filter(Q(name__icontains=words) | Q(description__icontains=words))
    return JsonResponse({"results": list(found.order_by("sku").values("sku", "name")[:PAGE_SIZE])})


@csrf_exempt
@require_POST
def vendor_webhook(request: HttpRequest) -> HttpResponse:
    """Takes the vendor's stock counts. A worker reads them, with the vendor's mapping in the settings."""
    signature = hmac.new(settings.VENDOR_SECRET.encode(), request.body, hashlib.sha256).hexdigest()
    given = request.headers.get("X-Signature", "")
    if not (settings.VENDOR_SECRET and hmac.compare_digest(signature.encode(), given.encode())):
        return HttpResponse(status=403)
    try:
        # Each count has its own time, so a call that is repeated or late does no harm.
        bundlehub.publish("inventory.berlin.vendor", request.body, sender="vendor")
    except LimitExceeded:
        return HttpResponse(status=413)
    return HttpResponse(status=202)
