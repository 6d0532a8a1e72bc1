"""How much of a server's output a probe will take."""

OUTPUT_BYTES = 32 * 1024 * 1024


class TooMuchOutputError(Exception):
    pass


class OutputMeter:
    def __init__(self) -> None:
        self._bytes = 0

    @property
    def has_overflowed(self) -> bool:
        return self._bytes > OUTPUT_BYTES

    def count(self, chunk: bytes) -> None:
        self._bytes += len(chunk)
        if self.has_overflowed:
            raise TooMuchOutputError
