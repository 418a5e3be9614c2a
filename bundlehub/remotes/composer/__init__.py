"""A client of Composer's repository protocol, which Packagist, Satis and their like speak."""
