"""Greyscale pictures and stacks of them, with the values that the detector stored."""

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.files.containers import require_room
from meanwidth.files.sources import BadFile, Source, from_extra

PICTURE_SUFFIXES = (".png", ".tif", ".tiff")


def read_png(source: Source) -> Array:
    from PIL import Image, ImageSequence

    source.require_whole()
    with Image.open(source.path, formats=["PNG"]) as image:
        require_room(source, 4 * image.width * image.height * getattr(image, "n_frames", 1))
        frames = [
            np.array(frame.convert("RGBA") if frame.mode == "P" else frame)
            for frame in ImageSequence.Iterator(image)
        ]
    return stacked([_grey(source, frame) if frame.ndim == 3 else frame for frame in frames], source)


def read_tiff(source: Source) -> Array:
    source.require_whole()
    with from_extra("tifffile", source.path).TiffFile(source.path) as file:
        require_room(source, sum(series.nbytes for series in file.series))
        # A stack that was saved one picture at a time has a series for each.
        parts = [
            _grey(source, series.asarray()) if series.axes.endswith("S") else series.asarray()
            for series in file.series
        ]
    return stacked(parts, source)


def stacked(parts: list[Array], source: Source) -> Array:
    """The only part, or all of them along a new first axis."""
    if len(shapes := {part.shape for part in parts}) > 1:
        raise BadFile(
            f"{source}: the pictures of a stack must have one shape, not {sorted(shapes)}"
        )
    return parts[0] if len(parts) == 1 else np.stack(parts)


def _grey(source: Source, pixels: Array) -> Array:
    """The grey level of pixels whose last axis holds channels."""
    colours = 3 if pixels.shape[-1] >= 3 else 1
    grey, opacity = pixels[..., :1], pixels[..., colours:]
    if (pixels[..., :colours] != grey).any() or (opacity != opacity.max(initial=0)).any():
        raise BadFile(f"{source} has colour or transparency; save one channel as a grey picture")
    return grey[..., 0]
