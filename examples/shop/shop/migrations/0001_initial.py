from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            "Article",
            [("sku", models.TextField(primary_key=True, serialize=False)), ("category", models.SlugField())],
        ),
        migrations.CreateModel(
            "SearchEntry",
            [
                ("sku", models.TextField(primary_key=True, serialize=False)),
                ("name", models.TextField(null=True)),
                ("description", models.TextField(null=True)),
            ],
        ),
        # bundlehub makes the views, so Django creates nothing for these.
        migrations.CreateModel("Stock", [], {"managed": False, "db_table": "bundlehub_current_stock"}),
        migrations.CreateModel("Price", [], {"managed": False, "db_table": "bundlehub_current_prices"}),
        migrations.CreateModel("Product", [], {"managed": False, "db_table": "bundlehub_current_products"}),
    ]
