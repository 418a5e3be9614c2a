modules: [shop.bundlehub_setup]  # The other settings are in shop/settings.py.
