"""What makes our actors reliable on any Dramatiq broker. It knows nothing of bundles or stock."""
