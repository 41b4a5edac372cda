"""EchoCast's entry point: `streamlit run app.py`, or `echocast app`."""

from echocast.ui.frame import navigation

navigation().run()
