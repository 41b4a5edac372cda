from streamlit.testing.v1 import AppTest


def page():
    from echocast.ui.data.datasets import benchmark_sets

    benchmark_sets()


def test_the_data_page_starts_on_sevir_and_browses_another_named_set():
    app = AppTest.from_function(page, default_timeout=120).run()

    assert app.radio[0].value == "sevir" and "Simulated" in app.markdown[0].value
    assert "Download real events" in app.caption[0].value
    app.radio[0].set_value("slow-mnist").run()
    assert "one pixel a frame" in app.markdown[0].value
    assert app.button[0].label.replace("\\", "") == "test-0"
    assert not app.exception and not app.error
