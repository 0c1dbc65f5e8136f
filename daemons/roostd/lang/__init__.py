"""The languages of a pool: text in, values out."""
