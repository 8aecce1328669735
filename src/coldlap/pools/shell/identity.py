"""Which device this is, as the script's `identity` tells."""

from typing import Self

from coldlap.core.base import Record
from coldlap.core.pool import Device
from coldlap.pools.shell.tags import Tags, is_number


class Identity(Record):
    device: Device
    properties: dict[str, str] = {}
    boot: str | None = None
    """Where the id is only a name, this shows that two names are one device."""
    root: str | None = None
    """The way to root that worked, if root was asked for."""
    missing: tuple[str, ...] = ()
    """The programs that the lap script needs and does not find."""
    available_bytes: int | None = None

    def completed(self, tags: Tags) -> Self:
        """With what every system tells in the same way."""
        root, available = " ".join(tags.words("root")), next(iter(tags.words("available")), "")
        facts = self.device.fingerprint | {
            "kernel": " ".join(tags.words("kernel")),
            "memory": " ".join(tags.words("memory")[1:]),
            "root": root or "not used",
        }
        return self.but(
            device=self.device.but(fingerprint={name: v for name, v in facts.items() if v}),
            root=root or None,
            missing=tuple(tags.text("missing").split()),
            available_bytes=1024 * int(available) if is_number(available) else None,
        )
