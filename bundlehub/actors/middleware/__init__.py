"""What we add to a broker, ours or a host's, so that it loses nothing."""
