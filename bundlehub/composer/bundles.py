"""The package types that make a Symfony bundle."""

# A package of one of these types is a bundle by definition, whatever its class is called.
BUNDLE_TYPES = frozenset(
    {
        "symfony-bundle",
        "contao-bundle",
        "ezplatform-bundle",
        "ibexa-bundle",
        "pimcore-bundle",
        "sulu-bundle",
        "sylius-bundle",
        "sylius-plugin",
    }
)
