"""What runs on every host of a pool. Private: the Python API is what `roost` exports."""

__version__ = "0.1.0"
