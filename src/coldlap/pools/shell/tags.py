"""The script's output: each line a tag and its text. A line from elsewhere has no known tag."""

from collections import defaultdict


def is_number(word: str) -> bool:
    """Whether it is a whole number that a kernel could have written."""
    return word.isdecimal() and len(word) <= 20


class Tags:
    def __init__(self, text: str = "") -> None:
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        for line in text.split("\n"):
            self.add(line)

    def add(self, line: str) -> str:
        """Keeps a line and gives its tag."""
        tag, _, text = line.rstrip("\r\n").partition(" ")
        self._texts[tag].append(text)
        return tag

    def text(self, tag: str) -> str:
        return "\n".join(self._texts.get(tag, ()))

    def rows(self, tag: str) -> list[list[str]]:
        return [text.split() for text in self._texts.get(tag, ())]

    def words(self, tag: str) -> list[str]:
        """Those of the tag's last line."""
        return self._texts.get(tag, [""])[-1].split()
