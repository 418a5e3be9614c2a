"""What bundlehub is measured against. Each runs in processes of its own and imports none of bundlehub."""
