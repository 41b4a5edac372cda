"""Maps, loops and film strips, reopened by libraries that did not write them."""

import io
from dataclasses import replace
from datetime import timedelta

import cv2
import numpy as np
import pytest
from cmweather import cm_colorblind
from PIL import Image

from echocast.grid import Grid
from echocast.plots import natural_earth
from echocast.plots.render import loops
from echocast.plots.render.drawing import paint
from echocast.plots.render.maps import film_strip, map_sheet, strip_leads
from echocast.quantity import BRIGHTNESS
from echocast.sequence import RadarSequence

STORM = np.array(cm_colorblind.ChaseSpectral((40 + 10) / 90, bytes=True)[:3])
"""40 dBZ, on a palette that spans -10 to 80."""
WHITE, GREY = np.full(3, 255), np.full(3, 210)


def colour_at(picture, box, row, column):
    """The usual colour round a pixel of the 48 x 64 grid, so that no thin line decides it."""
    left, top, width, height = box
    x, y = int(left + width * column / 64), int(top + height * row / 48)
    return np.median(picture[y - 4 : y + 5, x - 4 : x + 5].reshape(-1, 3), axis=0)


def decoded(sheet):
    picture = cv2.imdecode(np.frombuffer(sheet.to_bytes("png"), np.uint8), cv2.IMREAD_COLOR_RGB)
    boxes = [axes.bbox for axes in sheet.figure.axes[1:]]
    return picture, [(b.x0, len(picture) - b.y1, b.width, b.height) for b in boxes]


def test_a_png_map_shows_each_field_in_its_place(square_storm, exhibit_of):
    picture, (observed, forecast) = decoded(map_sheet(exhibit_of(square_storm)))

    assert (colour_at(picture, observed, 16, 28) == STORM).all()
    assert (colour_at(picture, observed, 16, 16) == WHITE).all()
    assert (colour_at(picture, forecast, 16, 16) == STORM).all()
    assert (colour_at(picture, forecast, 4, 4) == GREY).all()


@pytest.mark.parametrize(
    "grid", [None, Grid((48, 64), 0.1, 0.1, 362, 55, "EPSG:4326", in_degrees=True)]
)
def test_cartopy_puts_a_town_where_the_map_labels_it(square_storm, exhibit_of, grid):
    import cartopy.crs

    sheet = map_sheet(exhibit_of(replace(square_storm, grid=grid or square_storm.grid)))
    axes = sheet.figure.axes[1]
    scale_bar, label, *_ = axes.texts
    points, names = natural_earth.towns()
    lon, lat = points[names == label.get_text().strip()][0]

    drawn = label.get_transform().transform(label.get_position())
    true = axes.projection.transform_point(lon, lat, cartopy.crs.PlateCarree())
    assert drawn == pytest.approx(axes.transData.transform(true), abs=axes.bbox.width / 64 / 10)
    assert scale_bar.get_text() == ("100 km" if grid else "50 km")


def test_a_pdf_map_names_case_model_times_and_unit_as_text(square_storm, exhibit_of):
    pdfium = pytest.importorskip("pypdfium2")
    exhibit = exhibit_of(replace(square_storm, name="Zürich $x^$ <b>", simulated=True), unit="mm/h")

    document = pdfium.PdfDocument(map_sheet(replace(exhibit, lead=2)).to_bytes("pdf"))

    text = document[0].get_textpage().get_text_range()
    for words in (
        "Zürich $x^$ <b> (simulated)",
        "Persistence",
        "Valid 2024-06-02 00:05 UTC (+10 min), issued 2024-06-01 23:55 UTC",
        "Rain rate (mm/h)",
        "Z = 200 R^1.6",
        "53°N",
    ):
        assert words in text
    assert document.get_metadata_dict()["Title"] == exhibit.caption


def test_unknown_inflow_is_hatched_rather_than_shown_as_dry(square_storm, exhibit_of):
    exhibit = exhibit_of(square_storm)
    inflow = np.zeros((3, 48, 64), bool)
    inflow[2, :, :32] = True
    forecast = replace(exhibit.forecasts["Persistence"], inflow=inflow)

    observed, shown = replace(exhibit, forecasts={"A": forecast}).panels(3)

    south = paint(shown, exhibit.scale, (480, 640))[240:] != 255
    assert 0.1 < south[:, :320].mean() < 0.3 and not south[:, 320:].any()
    assert observed.unknown is None


def test_data_with_no_position_gets_km_axes_and_no_towns(square_storm, exhibit_of):
    unplaced = replace(square_storm, grid=Grid.unplaced((48, 64), 1))

    axes = map_sheet(exhibit_of(unplaced, arrows=True)).figure.axes[1]

    assert [tick.get_text() for tick in axes.get_xticklabels()][:2] == ["0 km", "20 km"]
    assert [text.get_text() for text in axes.texts] == ["10 km"]


@pytest.mark.parametrize("kind", ["gif", "mp4"])
def test_a_loop_moves_and_keeps_its_colours(square_storm, exhibit_of, tmp_path, kind):
    if kind == "mp4":
        pytest.importorskip("av")
    exhibit = exhibit_of(square_storm)
    path = tmp_path / f"loop.{kind}"
    path.write_bytes(getattr(loops, kind)(exhibit))

    video, frames = cv2.VideoCapture(str(path)), []
    while (frame := video.read()[1]) is not None:
        frames.append(frame[..., ::-1])

    assert len(frames) == len(square_storm)
    observed, forecast = loops.Loop(exhibit).boxes
    for index, frame in enumerate(frames):
        assert colour_at(frame, observed, 16, 4 * index + 4) == pytest.approx(STORM, abs=6)
        assert colour_at(frame, observed, 16, 4 * index + 12) == pytest.approx(WHITE, abs=6)
        assert colour_at(frame, forecast, 16, 4 * min(index, 3) + 4) == pytest.approx(STORM, abs=6)
        assert colour_at(frame, forecast, 4, 4) == pytest.approx(GREY, abs=6)
    assert exhibit.caption.encode() in path.read_bytes()


def test_the_film_strip_has_models_as_rows_and_leads_as_columns(square_storm, exhibit_of):
    picture, boxes = decoded(film_strip(exhibit_of(square_storm)))
    upper, lower = sorted(boxes[0::2]), sorted(boxes[1::2])

    for lead, (observed, forecast) in enumerate(zip(upper, lower, strict=True), start=1):
        assert observed[1] < forecast[1]
        assert (colour_at(picture, observed, 16, 16 + 4 * lead) == STORM).all()
        assert (colour_at(picture, forecast, 16, 16) == STORM).all()
    assert strip_leads(12) == [2, 4, 6, 8, 10, 12]
    assert strip_leads(7) == [1, 3, 5, 7]


def test_an_absent_observation_is_missing_rather_than_the_next_frame(square_storm, exhibit_of):
    times = [*square_storm.times[:5], *(t + timedelta(minutes=5) for t in square_storm.times[5:])]
    exhibit = exhibit_of(replace(square_storm, times=tuple(times)))

    assert np.isnan(exhibit.panels(2)[0].field).all()
    np.testing.assert_array_equal(exhibit.panels(3)[0].field, square_storm.values[5])


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (500, 3)])
def test_odd_frames_with_no_times_or_grid_can_be_drawn(exhibit_of, shape):
    exhibit = exhibit_of(RadarSequence(np.ones((5, *shape)), BRIGHTNESS))

    assert Image.open(io.BytesIO(loops.gif(exhibit))).n_frames == 7
    assert exhibit.clock(1) == "Frame 5 (+1 frame)"


@pytest.mark.parametrize(
    ("name", "start"),
    [("../../etc", "etc_"), ("=1+1", "1-1_"), ("深圳 storm", "深圳-storm_"), ("<>", "case_")],
)
def test_file_names_are_safe(square_storm, exhibit_of, name, start):
    file_name = exhibit_of(replace(square_storm, name=name), unit="mm/h").file_name(".gif")

    assert file_name == f"{start}20240601T2355Z_Persistence_mm-h.gif"
