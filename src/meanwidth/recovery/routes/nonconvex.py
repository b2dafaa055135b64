"""The linear model over a set that is not convex."""

from meanwidth.recovery.routes.table import Table, always
from meanwidth.solvers.plain_starts import origin
from meanwidth.solvers.projected_gradient import projected_gradient
from meanwidth.solvers.subset.exchange import exchange
from meanwidth.solvers.subset.pooled import fits_pool

TABLE = Table(
    starts=[(origin, always)],
    refiners=[(exchange, fits_pool), (projected_gradient, always)],
    bounds=[],
    settled=lambda problem, attempts: attempts[-1].decisive,
)
