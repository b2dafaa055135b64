"""What a measurement model provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from meanwidth.core.arrays import Array


class Model(ABC):
    """y = measure(A x) + noise, fitted by the loss |y - measure(z)|^2 at z = A x."""

    name: ClassVar[str]
    degree: ClassVar[int]
    """Scaling z by c scales the measurements by c to this power."""

    @abstractmethod
    def measure(self, z: Array) -> Array: ...

    @abstractmethod
    def downhill(self, z: Array, residual: Array) -> Array:
        """Minus half the gradient of the loss with respect to z."""

    @abstractmethod
    def best_step(
        self, z: Array, change: Array, residual: Array, centred: Callable[[Array], Array]
    ) -> float:
        """The t at a minimum of the loss along z + t * change; `centred` removes the background."""

    @abstractmethod
    def aligned(self, x: Array, reference: Array) -> Array:
        """Of the signals that no measurement tells from x, the one nearest to `reference`."""
