"""The search for the object of a scan, and for whatever else is unknown about it."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from meanwidth.core.arrays import Array, inner, squared_modulus, squared_norm
from meanwidth.designs.ptychography import Ptychography
from meanwidth.solvers.ptychography.first_probe import best_probe
from meanwidth.solvers.ptychography.gauge import flatten
from meanwidth.solvers.ptychography.joint import Freedom, JointLoss, Unknowns, Value
from meanwidth.solvers.ptychography.lbfgs import Pairs, lbfgs
from meanwidth.solvers.ptychography.misfit import Counts, misfit
from meanwidth.solvers.ptychography.sweeps import sweeps

# Sweeps end once three of them lower the misfit by less than a tenth.
_SWEEPS, _SWEEP_GAIN, _MAX_SWEEPS = 3, 0.9, 150
# The search has settled once five steps gain less than this deviance for each unknown.
_STEPS, _SETTLED = 5, 1e-3
_FIRST_ROUND, _LONGEST_ROUND, _PAIRS = 10, 40, 8
# A block of unknowns is set free if a step in it gains this many times what noise alone would give.
_EVIDENCE = 4
# Single precision cannot fit amplitudes much closer than the root of this.
_LEAST_NOISE = 1e-10
# A probe is taken to be calibrated if the brightest frame holds such a share of its power.
_CALIBRATED = (0.1, 1.1)
# The pull towards a set, as a share of the peak lighting; the steps between two projections; and
# the share of the loss at which the pull has done its work.
_PULL, _PULLED_STEPS, _PULLED = 0.1, 3, 1e-4


class Estimate(NamedTuple):
    """The state of a search, in the user's units."""

    x: Array
    design: Ptychography
    background: float


class Search:
    """Sweeps of rPIE, then rounds of preconditioned L-BFGS on all the unknowns together.

    The second stage is the refinement of Thibault and Guizar-Sicairos (2012). Between rounds the
    noise is estimated anew, and the positions and a background are set free if the frames ask.

    Args:
        background: Whether one is fitted; None leaves that to the frames.
        tol: The relative gain at which to stop; None stops at a gain far below the noise.
    """

    def __init__(
        self,
        counts: Counts,
        scan: Ptychography,
        background: bool | None,
        start: Array | None,
        tol: float | None,
    ) -> None:
        self.counts, self.scan, self._background, self._tol = counts, scan, background, tol
        self._has_start, self._power = start is not None, counts.power
        probe, corners = scan.optics().probe, scan.optics().corners
        gain = np.sqrt(self._power / squared_norm(probe))
        # The user's x is the object times this, and the user's probe is divided by it.
        self._scale = float(gain * np.sqrt(counts.unit))
        whole = np.full(scan.signal_shape, scan.origin is None, complex)
        free = np.full(probe.shape[1:], scan.refine_probe, np.float32)
        if scan.origin is not None:  # The spectrum of a flat image is a spike.
            intensity = squared_modulus(probe).sum(axis=0)
            whole[scan.origin] = np.sqrt(intensity.sum() / intensity.max())
            free *= intensity > 0
        elif scan.refine_probe and not _CALIBRATED[0] < self._scale**2 < _CALIBRATED[1]:
            self._scale = 1.0
        if start is not None:
            whole = scan.to_object(start) / self._scale
        elif scan.refine_probe and not (scan.origin or scan.propagator) and probe.imag.any():
            # Conventions differ on the sign of a defocus, and the wrong one is a false minimum.
            probe = best_probe(counts, corners, [gain * probe, gain * probe.conj()]) / gain
        at = Unknowns(whole, gain * probe, np.zeros(len(counts.y)), np.zeros(1))
        self._at, self._free = at.over(at.joined()), Freedom(free)
        self._pairs: Pairs = deque(maxlen=_PAIRS)
        self._loss: JointLoss | None = None
        self._noise = _LEAST_NOISE

    @property
    def estimate(self) -> Estimate:
        at, unit = self._at, self.counts.unit
        scale = self._scale * np.sqrt(squared_norm(at.probe) / self._power)
        probe = at.probe.astype(complex) * np.sqrt(unit) / scale if self.scan.refine_probe else None
        # Anscombe's transform understates a mean by a quarter of a photon.
        background = at.background + min(self._noise, at.background)
        return Estimate(
            self.scan.from_object(at.whole.astype(complex) * scale),
            self.scan.refined(at.shifts, probe),
            background * unit,
        )

    @property
    def photon(self) -> float:
        """The variance of a count divided by its mean, as the residuals show it."""
        return 4 * self._noise * self.counts.unit

    @property
    def variances(self) -> Array | None:
        """What noise leaves in each pixel of the object; None before the second stage."""
        if self._loss is None:
            return None
        return 4 * self._noise * self._scale**2 * self._loss.variances.astype(float)

    def run(self, rng: np.random.Generator, project: Callable[[Array], Array]) -> Iterator[float]:
        """Yield the misfit after each pass over the frames, until the search has settled."""
        yield from self._sweep(rng)
        steps = _FIRST_ROUND
        while not (yield from self._round(steps)):
            steps = min(2 * steps, _LONGEST_ROUND)
        self._flatten()
        if not np.array_equal(project(x := self.estimate.x), x):
            yield from self._pull_into(project)

    def _sweep(self, rng: np.random.Generator) -> Iterator[float]:
        at, counts, totals = self._at, self.counts, []
        first, optics = at.over(at.joined()), replace(self.scan.optics(), probe=at.probe)
        for losses in islice(sweeps(counts, optics, at.whole, self._free.probe, rng), _MAX_SWEEPS):
            self._losses = losses
            totals.append(losses.sum())
            yield totals[-1]
            if not min(totals[-_SWEEPS:]) < _SWEEP_GAIN * min(totals[:-_SWEEPS], default=np.inf):
                break
        if self._has_start:  # Sweeps spoil a start that is better than they can get.
            optics, trust = replace(optics, probe=first.probe), np.ones(len(counts.y), np.float32)
            losses = misfit(counts, optics, first.whole, trust, _LEAST_NOISE, 0.0).losses
            if losses.sum() < totals[-1]:
                self._at, self._losses = first, losses
        self._flatten()
        self._noise = max(counts.median(self._losses, counts.totals), _LEAST_NOISE)

    def _flatten(self) -> None:
        at = self._at
        if self.scan.refine_probe and self.scan.origin is None:
            optics = self.scan.refined(at.shifts).optics()
            flatten(at.whole, replace(optics, probe=at.probe))
        ratio = (self._power / squared_norm(at.probe)) ** 0.5
        at.probe[:], at.whole[:] = at.probe * ratio, at.whole / ratio

    def _new_loss(self) -> JointLoss:
        self._loss = JointLoss(
            self.counts, self.scan, self._at, self._free, self._losses, self._noise
        )
        return self._loss

    def _descend(self, loss: JointLoss, steps: int) -> Iterator[Value]:
        descent = lbfgs(loss, self._at.joined(), self._pairs)
        for v, value in islice(descent, steps + 1):
            at, self._losses = self._at.over(v), value.misfit.losses
            self._at = at._replace(probe=loss.optics_at(at, moving=False).probe)
            yield value

    def _round(self, steps: int) -> Generator[float, None, bool]:
        """Descend on one loss. Returns whether that was at its least from the start."""
        loss, trail = self._new_loss(), []
        for value in self._descend(loss, steps):
            trail.append(value.loss)
            yield self._losses.sum()
            small = _SETTLED * self._noise * loss.unknowns
            small = small if self._tol is None else self._tol * value.loss
            if len(trail) > _STEPS and trail[-_STEPS - 1] - trail[-1] < small:
                break
        # A pixel below the floor shows little of the noise, and each unknown hides some.
        shown = self.counts.totals - loss.floor * value.misfit.inverses
        share = max(1 - loss.unknowns / shown.sum(), 0.1)
        self._noise = max(self.counts.median(self._losses, shown) / share, _LEAST_NOISE)
        if self._losses.sum() < _LEAST_NOISE * shown.sum():
            return True
        released = self._release(loss, value, last_gain=trail[-2:][0] - trail[-1])
        return len(trail) <= _STEPS + 1 and not released

    def _release(self, loss: JointLoss, value: Value, last_gain: float) -> bool:
        """Free each block in which a Newton step would beat both the noise and the last step."""
        free, found, released = self._free, value.misfit, False
        if not free.background and self._background is not False and found.background < 0:
            step = -4 * found.background / float(found.inverses @ loss.trust)
            gain = -step * found.background
            if self._background or gain > max(_EVIDENCE**2 * self._noise, last_gain):
                free.background = released = True
                self._at.glow[:] = np.sqrt(step)
        if not free.positions and self.scan.refine_positions:
            if loss.optics.fractions is None:
                found = loss.misfit(self._at, loss.optics_at(self._at, moving=True))
            gain = 2 * inner(found.shifts, loss.position_steps(found.shifts))
            if gain > max(_EVIDENCE * 2 * len(self._losses) * self._noise, last_gain):
                free.positions = released = True
        return released

    def _pull_into(self, project: Callable[[Array], Array]) -> Iterator[float]:
        """Go on from a settled search until x is all but in a set, by ADMM with inexact steps."""
        loss, scan = self._new_loss(), self.scan
        weight, dual = _PULL * float(loss.light.max()), np.zeros_like(self._at.whole)

        def inside(whole: Array) -> Array:
            x = project(scan.from_object(whole.astype(complex) * self._scale))
            return (scan.to_object(x) / self._scale).astype(np.complex64)

        target = inside(self._at.whole)
        self._pairs.clear()
        while True:
            loss.anchor = weight, target - dual
            for _ in self._descend(loss, _PULLED_STEPS):
                yield self._losses.sum()
            before, target = target, inside(self._at.whole + dual)
            dual += self._at.whole - target
            gap = squared_norm(self._at.whole - target) + squared_norm(target - before)
            if weight * gap < _PULLED * self._losses.sum() + _LEAST_NOISE * loss.unknowns:
                return
