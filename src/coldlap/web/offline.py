"""An answer as one file, which opens with no server and has no link or script."""

from collections.abc import Iterable
from pathlib import Path

from coldlap.core.answer import Answer
from coldlap.output.blocks import Block
from coldlap.web.wording import STYLES, templates


def offline_page(answer: Answer, blocks: Iterable[Block]) -> str:
    styles = "".join(
        (Path(__file__).parent / "static" / name).read_text("utf-8") for name in STYLES
    )
    return templates.get_template("offline.html").render(
        answer=answer, blocks=blocks, styles=styles
    )
