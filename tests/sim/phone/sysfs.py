"""A fake cpufreq in plain files, brought up to date whenever a tool runs."""

import os
from collections import Counter
from pathlib import Path

CPU = "sys/devices/system/cpu"
CLUSTERS = {
    "policy0": ("0 1 2 3", (300_000, 576_000, 902_400, 1_228_800, 1_516_800, 1_766_400)),
    "policy4": (
        "4 5 6 7",
        (825_600, 1_056_000, 1_286_400, 1_459_200, 1_766_400, 1_996_800, 2_323_200, 2_803_200),
    ),
}


class Files:
    """Two views of /sys and /proc. Only what is written to root's view takes effect."""

    def __init__(self, folder: Path):
        self.as_root, self.as_shell = folder / "root", folder / "shell"
        self._shown = {}

    def show(self, name, value):
        text = f"{value}\n"
        for path in (self.as_root / name, self.as_shell / name):
            if self._shown.get(path) == text:
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            scratch = path.with_name(".new")
            scratch.write_text(text)
            os.utime(scratch, (0, 0))
            if path.is_relative_to(self.as_root) and path in self._shown:
                if not _replace_unless_written(path, scratch):
                    continue
            else:
                scratch.replace(path)
            self._shown[path] = text

    def written(self, name):
        """What root has written there since the last look."""
        path = self.as_root / name
        if not _touched(path) or not path.stat().st_size:
            return None
        os.utime(path, (0, 0))
        if text := path.read_text():
            self._shown[path] = text
        return text.strip() or None


def _replace_unless_written(path, scratch):
    """A kernel loses no write, not even one that comes while the file is being replaced."""
    if _touched(path):
        return False
    old = path.with_name(".old")
    old.hardlink_to(path)
    scratch.replace(path)
    if _touched(old):
        old.replace(path)
        return False
    old.unlink()
    return True


def _touched(path):
    """What the simulator itself shows is dated 1970."""
    return path.stat().st_mtime > 0


class Policy:
    """One cluster of cores."""

    def __init__(self, files: Files, name: str):
        cores, self.table = CLUSTERS[name]
        self.files, self.folder = files, f"{CPU}/cpufreq/{name}"
        self.top_khz = self.table[-1]
        self.seconds = Counter()
        self.asked, self.pinned = self.defaults, False
        for file, value in {
            "related_cpus": cores,
            "cpuinfo_max_freq": self.top_khz,
            "scaling_available_frequencies": " ".join(map(str, self.table)),
            "scaling_available_governors": "userspace powersave performance schedutil",
        }.items():
            files.show(f"{self.folder}/{file}", value)
        self.show(1.0)

    @property
    def defaults(self):
        return {
            "scaling_governor": "schedutil",
            "scaling_min_freq": str(self.table[0]),
            "scaling_max_freq": str(self.top_khz),
            "scaling_setspeed": "<unsupported>",
            "schedutil/up_rate_limit_us": "500",
        }

    def read(self):
        changes = {name: self.files.written(f"{self.folder}/{name}") for name in self.asked}
        if changes["scaling_governor"] == "userspace":
            self.asked["schedutil/up_rate_limit_us"] = "1000"  # A governor forgets its tunables.
        self.asked |= {name: value for name, value in changes.items() if value}
        if self.asked["scaling_governor"] != "userspace":
            self.asked["scaling_setspeed"] = "<unsupported>"

    def max_khz(self, ceiling):
        allowed = min(int(self.asked["scaling_max_freq"]), ceiling * self.top_khz)
        return max((khz for khz in self.table if khz <= allowed), default=self.table[0])

    def khz(self, ceiling, busy):
        speed = self.asked["scaling_setspeed"]
        needed = self.top_khz * (1 if self.pinned else busy)
        wanted = int(speed) if speed.isdecimal() else min(k for k in self.table if k >= needed)
        return min(max(wanted, int(self.asked["scaling_min_freq"])), self.max_khz(ceiling))

    def show(self, ceiling):
        rows = (f"{khz} {round(100 * self.seconds[khz])}" for khz in self.table)
        for name, value in {
            **self.asked,
            **({"scaling_min_freq": self.max_khz(ceiling)} if self.pinned else {}),
            "scaling_max_freq": self.max_khz(ceiling),
            "scaling_cur_freq": self.khz(ceiling, busy=False),
            "stats/time_in_state": "\n".join(rows),
        }.items():
            self.files.show(f"{self.folder}/{name}", value)


class Bus:
    """The clock of the path to memory, as a Pixel 3 shows it, in MB/s."""

    FOLDER = "sys/class/devfreq/soc:qcom,cpubw"
    DEFAULTS = (("min_freq", "2288"), ("max_freq", "14236"))

    def __init__(self, files: Files):
        self.files, self.asked = files, dict(self.DEFAULTS)
        files.show(f"{self.FOLDER}/available_frequencies", "2288 4577 6500 8132 12298 14236")
        self._show()

    def settle(self):
        for name in self.asked:
            self.asked[name] = self.files.written(f"{self.FOLDER}/{name}") or self.asked[name]
        self._show()

    def changes(self):
        return dict(self.asked.items() - set(self.DEFAULTS))

    def _show(self):
        for name, value in (self.asked | {"cur_freq": self.asked["min_freq"]}).items():
            self.files.show(f"{self.FOLDER}/{name}", value)
