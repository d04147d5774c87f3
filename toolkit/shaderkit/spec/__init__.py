"""Specs: the API that they are written against, finding them, and turning them into plans."""
