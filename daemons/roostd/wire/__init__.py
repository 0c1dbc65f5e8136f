"""Messages, their framing, and who is at the other end."""
