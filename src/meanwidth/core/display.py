"""Notebook display for result types."""

from importlib import import_module


class Displayable:
    """Shows as an HTML summary in a notebook."""

    def _repr_html_(self) -> str:
        # Looked up by name: drawing belongs to a later layer, and only notebooks should load it.
        return str(import_module("meanwidth.report").notebook_html(self))
