"""The error that users can put right."""


class InputError(ValueError):
    """A file, option or value cannot be used. The message says what arrived and what to do."""
