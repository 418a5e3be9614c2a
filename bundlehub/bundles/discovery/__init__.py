"""The sources of new bundles: posts, feeds, web search and users' own."""
