"""`python -m echocast` is the `echocast` command."""

from echocast.cli import main

if __name__ == "__main__":
    main()
