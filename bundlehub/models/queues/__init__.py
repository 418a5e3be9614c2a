"""What is stored about messages: arrivals, failures, unrouted messages and events."""
