"""EchoCast's entry point: `streamlit run app.py`, or `echocast app`."""

from echocast.ui.shell.layout import navigation

navigation().run()
