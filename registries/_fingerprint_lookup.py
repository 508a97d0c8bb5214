"""A one-to-one table of keys and values, filled in two steps through intermediates."""

import dataclasses
import enum
import logging
from typing import Any

from ._checks import check_version, integer_between
from ._guarded import Guarded

_PICKLE_VERSION = 1
_logger = logging.getLogger("registries")


class Outcome(enum.Enum):
    """What became of a registration. Only `REGISTERED` is true, and only it changed anything.

    Examples
    --------
    >>> bool(Outcome.REGISTERED), bool(Outcome.KEY_TAKEN)
    (True, False)
    """

    REGISTERED = "registered"
    ALREADY_REGISTERED = "already registered"
    INTERMEDIATE_TAKEN = "intermediate taken"
    UNKNOWN_INTERMEDIATE = "unknown intermediate"
    KEY_TAKEN = "key taken"
    VALUE_TAKEN = "value taken"

    def __bool__(self) -> bool:
        return self is Outcome.REGISTERED

    def __repr__(self) -> str:
        return str(self)


@dataclasses.dataclass(slots=True)
class _Record:
    intermediates: list[int]
    value: str | bytes | None = None


class FingerprintLookup(Guarded):
    """Joins (key, intermediate) with (intermediate, value). The first writer wins.

    Keys and intermediates are integers in `[0, 2**64)`, and values are `str` or `bytes`.
    Keys and values are one-to-one; several intermediates may name one key.

    Examples
    --------
    >>> lookup = FingerprintLookup()
    >>> lookup.register_key_and_intermediate(1, 100)
    Outcome.REGISTERED
    >>> lookup.register_intermediate_and_value(100, "program")
    Outcome.REGISTERED
    >>> 1 in lookup, lookup.lookup(1)
    (True, 'program')
    """

    def __init__(self) -> None:
        super().__init__()
        # Every change reaches `_records` in one step. The other two are indexes into it, which
        # a child forked halfway through a change rebuilds.
        self._records: dict[int, _Record] = {}
        self._key_of_intermediate: dict[int, int] = {}
        self._key_of_value: dict[str | bytes, int] = {}

    def register_key_and_intermediate(self, key: int, intermediate: int) -> Outcome:
        """Make `intermediate` name `key`: REGISTERED, ALREADY_REGISTERED or INTERMEDIATE_TAKEN.

        Parameters
        ----------
        key, intermediate : int
            From 0 to 2**64 - 1.

        Examples
        --------
        >>> lookup = FingerprintLookup()
        >>> lookup.register_key_and_intermediate(1, 100)
        Outcome.REGISTERED
        """
        key, intermediate = _fingerprint(key, "key"), _fingerprint(intermediate, "intermediate")
        with self._lock:
            owner = self._key_of_intermediate.get(intermediate)
            if owner is None:
                if key in self._records:
                    self._records[key].intermediates.append(intermediate)
                else:
                    self._records[key] = _Record([intermediate])
                self._key_of_intermediate[intermediate] = key
                return Outcome.REGISTERED
        if owner == key:
            return Outcome.ALREADY_REGISTERED
        _logger.debug("refused key %d: intermediate %d names key %d", key, intermediate, owner)
        return Outcome.INTERMEDIATE_TAKEN

    def register_intermediate_and_value(self, intermediate: int, value: str | bytes) -> Outcome:
        """Give `value` to the key that `intermediate` names.

        Returns the first that applies of UNKNOWN_INTERMEDIATE, ALREADY_REGISTERED (this very
        pair), KEY_TAKEN (by another value), VALUE_TAKEN (by another key) and REGISTERED.

        Parameters
        ----------
        intermediate : int
        value : str or bytes

        Examples
        --------
        >>> FingerprintLookup().register_intermediate_and_value(100, "program")
        Outcome.UNKNOWN_INTERMEDIATE
        """
        intermediate, value = _fingerprint(intermediate, "intermediate"), _plain_value(value)
        with self._lock:
            key = self._key_of_intermediate.get(intermediate)
            owner = self._key_of_value.get(value)
            if key is None:
                refusal = Outcome.UNKNOWN_INTERMEDIATE
            elif owner == key:
                return Outcome.ALREADY_REGISTERED
            elif self._records[key].value is not None:
                refusal = Outcome.KEY_TAKEN
            elif owner is not None:
                refusal = Outcome.VALUE_TAKEN
            else:
                self._records[key].value = value
                self._key_of_value[value] = key
                return Outcome.REGISTERED
        # Outside the lock, since a log handler may be slow.
        _logger.debug("refused value %.80r for intermediate %d: %s", value, intermediate, refusal)
        return refusal

    def lookup(self, key: int) -> str | bytes | None:
        """Return the value of `key`, or None while it has none.

        Parameters
        ----------
        key : int

        Examples
        --------
        >>> lookup = FingerprintLookup()
        >>> lookup.register_key_and_intermediate(1, 100)
        Outcome.REGISTERED
        >>> lookup.register_intermediate_and_value(100, "program")
        Outcome.REGISTERED
        >>> lookup.lookup(1), lookup.lookup(2)
        ('program', None)
        """
        key = _fingerprint(key, "key")
        with self._lock:
            record = self._records.get(key)
            return None if record is None else record.value

    def key_for(self, value: str | bytes) -> int | None:
        """Return the key that has `value`, or None.

        Parameters
        ----------
        value : str or bytes

        Examples
        --------
        >>> lookup = FingerprintLookup()
        >>> lookup.register_key_and_intermediate(1, 100)
        Outcome.REGISTERED
        >>> lookup.register_intermediate_and_value(100, "program")
        Outcome.REGISTERED
        >>> lookup.key_for("program")
        1
        """
        value = _plain_value(value)
        with self._lock:
            return self._key_of_value.get(value)

    def discard(self, key: int) -> None:
        """Forget `key`, its value and its intermediates. An unknown key is ignored.

        Parameters
        ----------
        key : int

        Examples
        --------
        >>> lookup = FingerprintLookup()
        >>> lookup.register_key_and_intermediate(1, 100)
        Outcome.REGISTERED
        >>> lookup.discard(1)
        >>> lookup
        <FingerprintLookup: 0 complete, 0 awaiting a value>
        """
        key = _fingerprint(key, "key")
        with self._lock:
            record = self._records.pop(key, None)
            if record is None:
                return
            for intermediate in record.intermediates:
                del self._key_of_intermediate[intermediate]
            if record.value is not None:
                del self._key_of_value[record.value]

    def items(self) -> list[tuple[int, str | bytes]]:
        """Return a snapshot of the completed (key, value) pairs.

        Examples
        --------
        >>> lookup = FingerprintLookup()
        >>> lookup.register_key_and_intermediate(1, 100)
        Outcome.REGISTERED
        >>> lookup.register_intermediate_and_value(100, "program")
        Outcome.REGISTERED
        >>> lookup.items()
        [(1, 'program')]
        """
        with self._lock:
            return [
                (key, record.value)
                for key, record in self._records.items()
                if record.value is not None
            ]

    def __contains__(self, key: object) -> bool:
        try:
            return self.lookup(key) is not None  # type: ignore[arg-type]
        except (TypeError, ValueError):  # What cannot be a key is not among them.
            return False

    def __len__(self) -> int:
        with self._lock:
            return len(self._key_of_value)

    def __repr__(self) -> str:
        with self._lock:
            complete, keys = len(self._key_of_value), len(self._records)
        return f"<FingerprintLookup: {complete} complete, {keys - complete} awaiting a value>"

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            records = [
                (key, tuple(record.intermediates), record.value)
                for key, record in self._records.items()
            ]
        return {"version": _PICKLE_VERSION, "records": records}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state.get("version"), _PICKLE_VERSION, "the pickled FingerprintLookup")
        FingerprintLookup.__init__(self)
        for key, intermediates, value in state["records"]:
            self._records[key] = _Record(list(intermediates), value)
        self._rebuild_indexes()

    def _recover_from_fork(self, interrupted: bool) -> None:
        if interrupted:
            self._rebuild_indexes()

    def _rebuild_indexes(self) -> None:
        self._key_of_value = {value: key for key, value in self.items()}
        self._key_of_intermediate = {
            intermediate: key
            for key, record in self._records.items()
            for intermediate in record.intermediates
        }


def _fingerprint(value: object, name: str) -> int:
    return integer_between(value, name, 0, 2**64 - 1)


def _plain_value(value: object) -> str | bytes:
    """Strip any subclass, whose own hash would run under the lock and whose name would pickle."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return bytes.__bytes__(value)
    raise TypeError(f"value must be str or bytes, not {type(value).__name__}")
