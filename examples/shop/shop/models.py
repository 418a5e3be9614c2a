from django.db import models


class Article(models.Model):
    """The shop's own table of what it sells."""

    sku = models.TextField(primary_key=True)
    category = models.SlugField()


class SearchEntry(models.Model):
    """The shop's copy of a catalog entry, which search.py keeps. It stands for your search engine."""

    sku = models.TextField(primary_key=True)
    name = models.TextField(null=True)
    description = models.TextField(null=True)


# The models below read bundlehub's views. A view has no id, so each names the columns that tell its rows
# apart. This shop has its prices per location and its catalog per channel, as settings.py says.


class Stock(models.Model):
    pk = models.CompositePrimaryKey("sku", "city", "location")
    sku = models.TextField()
    city = models.TextField()
    location = models.TextField()
    quantity = models.DecimalField(max_digits=27, decimal_places=9)

    class Meta:
        managed = False
        db_table = "bundlehub_current_stock"


class Price(models.Model):
    pk = models.CompositePrimaryKey("sku", "city", "location", "currency")
    sku = models.TextField()
    city = models.TextField()
    location = models.TextField()
    currency = models.TextField()
    price = models.DecimalField(max_digits=27, decimal_places=9)

    class Meta:
        managed = False
        db_table = "bundlehub_current_prices"


class Product(models.Model):
    pk = models.CompositePrimaryKey("sku", "channel")
    sku = models.TextField()
    channel = models.TextField()
    name = models.TextField(null=True)
    attributes = models.JSONField()

    class Meta:
        managed = False
        db_table = "bundlehub_current_products"
