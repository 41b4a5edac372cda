import numpy as np
from streamlit.testing.v1 import AppTest

from echocast import open_radar


def page():
    import streamlit as st

    from echocast.data.cases import Case
    from echocast.ui.data.summary import case_summary
    from echocast.ui.state.cases import choose_case

    if source := st.session_state.pop("source", None):
        choose_case(Case(source))
    case_summary()


def test_the_data_page_asks_about_dry_pixels_and_takes_the_answer(tmp_path, monkeypatch):
    monkeypatch.setenv("ECHOCAST_DATA", str(tmp_path))
    storm = open_radar("sample", frames=(36, 40)).to_xarray()
    storm.copy(data=np.where(storm > -32, storm, np.nan)).to_netcdf(tmp_path / "a.nc")
    app = AppTest.from_function(page, default_timeout=60)
    app.session_state["source"] = str(tmp_path / "a.nc")

    assert "follow the rain" in app.run().info[0].value
    next(box for box in app.text_input if box.key.startswith("form.no_echo")).set_value("nan").run()

    assert (len(app.info), len(app.error), len(app.exception)) == (0, 0, 0)
    assert "100.0% measured" in app.table[0].value.to_string().replace("\\", "")


def test_two_cases_share_no_widget_so_that_one_cannot_crop_the_other():
    app, keys = AppTest.from_function(page, default_timeout=60), []
    for source in ("sample", "moving-mnist"):
        app.session_state["source"] = source
        keys.append({slider.key for slider in app.run().sidebar.slider})

    assert all(keys) and not keys[0] & keys[1]
