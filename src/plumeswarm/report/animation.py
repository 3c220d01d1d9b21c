"""A run as a still picture, or as a short GIF or MP4 for a talk."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from plumeswarm.report.frame_renderer import FrameRenderer
from plumeswarm.report.frame_sampler import SampledRun
from plumeswarm.utils.errors import StorageError
from plumeswarm.utils.files import to_opencv_path

FORMATS = {".gif": (600, 100, 10), ".mp4": (960, 375, 25)}
"""The floor plan's longer side in pixels, the frame count, and the frame rate in Hz."""
HOLD_S = 1.5
GIF_COLOURS, GIF_SHADES = 64, 8


def save_picture(sampled_run: SampledRun, path: Path) -> None:
    """Write an image of the end of the run, with every robot's whole path."""
    end_time = sampled_run.times[-1]
    FrameRenderer(sampled_run, 800).render_frame(end_time, end_time).save(path, compress_level=3)


def save_animation(
    sampled_run: SampledRun, path: Path, on_progress: Callable[[float], None]
) -> None:
    """Write the whole run as 10 to 15 s of video, in the format of the suffix of `path`."""
    is_gif = path.suffix.lower() == ".gif"
    pixels, frame_count, rate = FORMATS[path.suffix.lower()]
    renderer = FrameRenderer(sampled_run, pixels, GIF_SHADES if is_gif else 255)
    end_time = sampled_run.times[-1]

    def render_frames() -> Iterator[Image.Image]:
        for time in np.linspace(0, end_time, frame_count):
            on_progress(time / end_time)
            yield renderer.render_frame(time, end_time / 6)

    (_save_gif if is_gif else _save_mp4)(render_frames(), path, rate)


def _save_gif(frames: Iterator[Image.Image], path: Path, rate: int) -> None:
    """Write `frames` with one shared palette, so that each stores only its changes."""
    rendered = list(frames)
    sample = Image.fromarray(
        np.vstack([np.asarray(f) for f in rendered[:: -1 - len(rendered) // 5]])
    )
    colours = sample.quantize(GIF_COLOURS, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=colours, dither=Image.Dither.NONE) for frame in rendered)
    durations = [1000 / rate] * len(rest) + [1000 * HOLD_S]
    first.save(path, save_all=True, append_images=rest, duration=durations, loop=0)


def _save_mp4(frames: Iterator[Image.Image], path: Path, rate: int) -> None:
    import cv2

    frame = next(frames)
    video = cv2.VideoWriter(to_opencv_path(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, frame.size)
    if not video.isOpened():
        raise StorageError(f"{path}: cannot be written")
    for step in range(FORMATS[".mp4"][1] + round(HOLD_S * rate)):
        frame = next(frames, frame) if step else frame
        video.write(np.ascontiguousarray(np.asarray(frame)[..., ::-1]))
    video.release()
