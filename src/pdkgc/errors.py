"""The one error type that a user can act on."""


class PdkgcError(Exception):
    """Bad input or an impossible request. The message is one line and names the cause."""
