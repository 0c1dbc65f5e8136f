"""The views. Each is imported when it is first shown."""
