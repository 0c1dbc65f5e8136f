"""What the I/O shells of all daemons share."""
