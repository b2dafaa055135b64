"""A matrix known only through its products."""

from meanwidth.core.linear_map import LinearMap
from meanwidth.designs.base import Design


class Operator(LinearMap, Design):  # type: ignore[misc, override]
    """A linear operator of SciPy, PyLops or SigPy."""

    @property
    def signal_shape(self) -> tuple[int, ...]:
        return self.input_shape

    @property
    def measurement_shape(self) -> tuple[int, ...]:
        return self.output_shape
