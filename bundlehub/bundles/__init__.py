"""The index of Symfony bundles: finding them, reading their repositories, and searching them."""
