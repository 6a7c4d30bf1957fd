"""The error that users can fix themselves."""


class InputError(ValueError):
    """A file, folder or setting is wrong.

    The message names the culprit and the remedy. The command line prints it
    without a traceback.
    """
