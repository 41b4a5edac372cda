import socket
import tomllib

from echocast.storage.paths import app_root


def test_a_port_in_use_is_one_plain_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = cli("app", "--port", port, "--no-browser", status=2)

    assert result.stderr.count("\n") == 1
    assert f"Port {port} is in use" in result.stderr


def test_a_data_folder_that_is_not_there_is_named(cli, tmp_path):
    assert "--data" in cli("app", "--data", tmp_path / "absent", status=2).stderr


def test_streamlit_run_serves_this_computer_alone_and_sends_no_statistics():
    config = tomllib.loads((app_root() / ".streamlit" / "config.toml").read_text("utf-8"))

    assert config["server"]["address"] == "127.0.0.1"
    assert config["browser"]["gatherUsageStats"] is False
