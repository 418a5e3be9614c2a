from django.urls import path

from . import views

urlpatterns = [
    path("search", views.search),
    path("webhooks/vendor", views.vendor_webhook),
    path("<slug:city>/<slug:category>/", views.category_page),
]
