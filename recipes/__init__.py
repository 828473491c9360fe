"""This package trains the starter models. It is not shipped: a user trains with `phenoscout train`."""
