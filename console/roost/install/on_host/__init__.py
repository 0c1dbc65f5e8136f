"""What runs on a host, as root, while the installer is connected. It is sent over the connection each time.

It has only the standard library, and must run on Python 3.6: a host's Python being too old for Roost is one
of the things that it reports. That is why its annotations are in quotes.
"""
