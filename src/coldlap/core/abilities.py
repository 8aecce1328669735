"""What a pool and a runner can do. Code outside their packages asks this, never what they are."""

from typing import Literal

from coldlap.core.base import Record

LoadMode = Literal["file", "mmap", "mlock"]
"""How a program gets into memory: it is read, or mapped, or mapped and locked."""


class PoolAbilities(Record):
    more_laps: bool = True
    """Laps may be asked for again under one lease. If not, it runs marked laps again by itself."""
    costly_batches: bool = False
    """Each batch costs money or an install, so a comparison asks for all its laps at once."""
    paid: bool = False
    """Its devices cost money, so nothing is tried on them that nobody asked for."""
    turns: bool = False
    """It can keep several laps alive on one device, for them to run in turn."""
    this_machine: bool = False
    """Its device is the machine that coldlap runs on."""

    @property
    def needs_one_batch(self) -> bool:
        """Whether a job has to ask for all its laps at once."""
        return self.costly_batches or not self.more_laps


class RunnerAbilities(Record):
    inputs: bool = False
    """It feeds the inputs that it is given. If not, it makes up its own."""
    outputs: bool = False
    profile: bool = False
    turns: bool = False
    sustains: bool = False
    """It can work for minutes without rest, and reports its rate over time."""
    fills_cache: bool = False
    """It can fill a language model's cache before it times a prompt."""
    any_method: bool = False
    """It runs a method that is named. If not, it picks one itself."""
    data_files: bool = False
    """It loads weights from `.ptd` files."""
    lap_params: bool = True
    """It can be told the threads, and a language model's token counts."""
    load_modes: tuple[LoadMode, ...] = ()
    """The modes that it can load a program in, its usual one first. Empty if that is not known."""
    language_models: bool = False
    """It times the prefill and decode of a language model."""
    other_models: bool = True
    needs_tokenizer: bool = False
    """It takes a language model's prompt as text, not as token ids."""
    in_python: bool = False
    """Its runtimes are Python environments, as against folders of built files."""
    built_from_wheels: bool = False
    """coldlap compiles it itself, for a runtime that is a release or a wheel."""
