"""Greyscale pictures and stacks of them, with the values that the detector stored."""

from typing import Any

import numpy as np

from meanwidth.core.arrays import Array
from meanwidth.files.containers import require_room
from meanwidth.files.sources import BadFile, Source, from_extra


def read_png(source: Source) -> Array:
    from PIL import Image, ImageSequence

    source.require_whole()
    with Image.open(source.path, formats=["PNG"]) as image:
        require_room(source, 4 * image.width * image.height * getattr(image, "n_frames", 1))
        # Pillow keeps only the high byte of a 16-bit picture that has several channels.
        if len(image.getbands()) > 1 and str(image.tile[0][3]).endswith(";16B"):
            pixels = from_extra("imagecodecs", source.path).apng_decode(source.path.read_bytes())
            return _grey(source, pixels)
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
        return stacked([_tiff_levels(source, series) for series in file.series], source)


def _tiff_levels(source: Source, series: Any) -> Array:
    pixels, page = series.asarray(), series.keyframe
    if page.photometric == page.photometric.PALETTE:
        palette = page.colormap.T
        # A palette always has 16 bits, and writers widen a level of 8 bits by one of two factors.
        factor = next((factor for factor in (257, 256) if not (palette % factor).any()), 1)
        return _grey(source, (palette // factor)[pixels.astype(np.uint16)])
    # Planes are frames only where the file says that they hold neither colours nor opacity.
    grey_planes = page.photometric == page.photometric.MINISBLACK and not any(page.extrasamples)
    if series.axes.endswith("S") or ("S" in series.axes and not grey_planes):
        return _grey(source, np.moveaxis(pixels, series.axes.index("S"), -1))
    return pixels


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
        raise BadFile(
            f"{source} has colour or transparency; save one channel as a grey picture, or save "
            "a stack as grey pages (photometric='minisblack' in tifffile)"
        )
    return grey[..., 0]
