import subprocess
import sys

IMPORT_THE_CORE = """
import importlib, pkgutil, sys
for name in ["streamlit", "plotly", "cartopy", "pyproj", "rasterio", "pydantic", "typer", "pooch"]:
    sys.modules[name] = None
import echocast
for layer in "storage jobs data networks scores quantum forecasting training studies".split():
    package = importlib.import_module(f"echocast.{layer}")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
print(echocast.nowcast(echocast.open_radar("sample")[:4], "flow", 2).shape)
"""


def test_the_core_runs_without_interface_and_map_libraries():
    result = subprocess.run([sys.executable, "-c", IMPORT_THE_CORE], capture_output=True, text=True)

    assert result.stdout.strip() == "(2, 190, 228)", result.stderr


def test_listing_cases_loads_no_library_that_only_reading_them_needs():
    code = "import sys, echocast.data.cases; print({'msgspec', 'numpy.random'} & set(sys.modules))"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)

    assert result.stdout.strip() == "set()", result.stderr
