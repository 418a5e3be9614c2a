"""Speed, memory and request counts beside the peers. docs/performance.md has the method."""
