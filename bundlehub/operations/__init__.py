"""What an operator asks of both halves together."""
