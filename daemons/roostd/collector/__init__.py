"""The collector: hears from every machine and queue, and remembers how the pool was used."""
