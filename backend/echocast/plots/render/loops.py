"""GIF and MP4 loops: the last inputs, then every lead, with observation and forecasts in step."""

import io
from collections.abc import Iterator

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from echocast.plots.colours import MISSING, ColourScale
from echocast.plots.exhibit import Exhibit
from echocast.plots.render.drawing import INK, Sheet, on_white, paint
from echocast.plots.render.maps import arrange, name_panel

DPI = 120
INPUT_FRAMES = 4
FRAMES_PER_SECOND = 4
LAST_FRAME_HOLDS = 4


class Loop:
    """The frames of a loop. The map is drawn once and laid over each frame's fields.

    Attributes:
        leads: One for each frame; zero and below are inputs.
        boxes: Each panel's (left, top, width, height) in the picture.
    """

    def __init__(self, exhibit: Exhibit) -> None:
        self.exhibit = exhibit
        self.leads = range(1 - min(INPUT_FRAMES, exhibit.issue + 1), exhibit.steps + 1)
        names = [panel.name for panel in exhibit.panels(0)]
        rows, columns = arrange(len(names))
        sheet = Sheet(exhibit, rows, columns, panel=3.6, gap=(0.6, 0.55), dpi=DPI)
        sheet.figure.patch.set_alpha(0)
        self.boxes = []
        for index, name in enumerate(names):
            axes = sheet.add_panel(*divmod(index, columns))
            axes.patch.set_alpha(0)
            sheet.draw_graticule(axes)
            sheet.draw_details(axes, axes.transData)
            name_panel(axes, name)
            left, bottom, width, height = np.rint(axes.bbox.bounds).astype(int).tolist()
            self.boxes.append(
                (left, round(sheet.figure.bbox.height) - bottom - height, width, height)
            )
        sheet.figure.canvas.draw()
        self.overlay = Image.fromarray(np.array(sheet.figure.canvas.buffer_rgba()))  # type: ignore[attr-defined]

    def __iter__(self) -> Iterator[Image.Image]:
        exhibit = self.exhibit
        font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 16)
        issued = exhibit.radar.label(exhibit.issue)
        for lead in self.leads:
            frame = Image.new("RGB", self.overlay.size, "white")
            for panel, (left, top, width, height) in zip(
                exhibit.panels(lead), self.boxes, strict=True
            ):
                frame.paste(
                    Image.fromarray(paint(panel, exhibit.scale, (height, width))), (left, top)
                )
            frame.paste(self.overlay, mask=self.overlay)
            clock = f"Issued {issued}    {exhibit.clock(lead)}"
            ImageDraw.Draw(frame).text((0.15 * DPI, 0.42 * DPI), clock, INK, font)
            yield frame


def gif(exhibit: Exhibit) -> bytes:
    """An endless GIF. All frames share one palette, so nothing flickers."""
    palette = _palette(exhibit.scale)
    first, *rest = (
        frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in Loop(exhibit)
    )
    milliseconds = 1000 // FRAMES_PER_SECOND
    buffer = io.BytesIO()
    first.save(
        buffer,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=[milliseconds] * len(rest) + [milliseconds * LAST_FRAME_HOLDS],
        loop=0,
        optimize=False,
        comment=exhibit.caption.encode(),
    )
    return buffer.getvalue()


def mp4(exhibit: Exhibit) -> bytes:
    """H.264 in the pixel format that browsers and slide programs play."""
    import av

    loop, buffer = Loop(exhibit), io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        container.metadata["title"] = exhibit.caption
        options = {"crf": "16", "preset": "veryfast"}
        stream = container.add_stream("libx264", rate=FRAMES_PER_SECOND, options=options)
        codec = stream.codec_context
        codec.width, codec.height = loop.overlay.size
        codec.pix_fmt = "yuv420p"
        for frame in loop:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    return buffer.getvalue()


def _palette(scale: ColourScale) -> Image.Image:
    """The scale's colours, and greys for the lettering, in 256 entries."""
    colours = on_white(scale)
    codes = np.unique(np.linspace(*scale.shown, 239).round().astype(int))
    greys = np.linspace(0, 255, 16, dtype=np.uint8).repeat(3).reshape(-1, 3)
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.concatenate([greys, colours[[MISSING]], colours[codes]]).tobytes())
    return palette
