"""What featrec raises. Every message is one line that names the cause."""


class FeatrecError(Exception):
    """A fault that the caller can put right."""


class InputError(FeatrecError, ValueError):
    """Data, a setting or an argument cannot be used as given."""


class ModelFileError(FeatrecError):
    """A model file is missing, damaged, foreign or from a newer release."""


class FeatrecWarning(UserWarning):
    """The work went ahead, but the result may not be what was meant."""
