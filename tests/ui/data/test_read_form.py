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
    app.text_input(key="form.no_echo").set_value("nan").run()

    assert (len(app.info), len(app.error), len(app.exception)) == (0, 0, 0)
    assert "100.0% measured" in app.table[0].value.to_string().replace("\\", "")
