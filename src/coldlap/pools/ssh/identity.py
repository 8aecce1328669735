"""Which board this is."""

from coldlap.core.errors import DeviceError
from coldlap.core.pool import Device
from coldlap.pools.shell.identity import Identity
from coldlap.pools.shell.tags import Tags

_PLACEHOLDERS = ("to be filled", "default string", "system product name")


def read_identity(tags: Tags, host: str) -> Identity:
    """Its id is its name, since boards that were flashed from one image share every other."""
    system, architecture, *_ = (*tags.words("system"), "", "")
    if system != "Linux":
        raise DeviceError(f"It runs {system or 'an unknown system'}, and an ssh pool needs Linux.")
    product, cpu = tags.text("product").strip("\0 "), " ".join(tags.words("cpu"))
    if product.lower().startswith(_PLACEHOLDERS):
        product = ""
    device = Device(
        id=host,
        product=product or cpu or f"Linux {architecture}",
        os=tags.text("os").strip("\"'") or "Linux",
        simulated=bool(tags.text("simulated")),
        fingerprint={"architecture": architecture, "cpu": cpu},
    )
    return Identity(device=device, boot=tags.text("boot") or None).completed(tags)
