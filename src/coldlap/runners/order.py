"""What a runner is asked to do in one lap. Child processes import this too."""

from dataclasses import dataclass, replace

_WINDOWS, _SHORTEST_WINDOW_S = 240, 0.1


@dataclass(frozen=True)
class Order:
    """Paths are those on the device. docs/lap-protocol.md says what each field means."""

    program: str
    data: tuple[str, ...] = ()
    method: str = "forward"
    inputs: str | None = None
    load_mode: str | None = None
    kernels: str | None = None
    threads: int = 1
    warmup: int = 1
    warmup_s: float = 0
    iterations: int = 1
    seconds: float = 0
    window_s: float = 0
    heat: str | None = None
    context_tokens: int = 0
    prompt_tokens: int = 0
    new_tokens: int = 0
    """Above 0 for a language model, and only for one."""
    tokenizer: str | None = None
    """Only for a runner with the ability `needs_tokenizer`."""
    outputs: str | None = None
    etdump: str | None = None
    wait: str | None = None
    pass_to: str | None = None
    first: bool = False

    def sustained(self, seconds: float, heat: str) -> "Order":
        """The same, but for so many seconds without rest."""
        window_s = max(seconds / _WINDOWS, _SHORTEST_WINDOW_S)
        return replace(self, iterations=1, seconds=seconds, window_s=window_s, heat=heat)

    def flags(self) -> list[str]:
        """The order as the lap protocol writes it."""
        optional = {
            "--inputs": self.inputs,
            "--load-mode": self.load_mode != "file" and self.load_mode,
            "--kernels": self.kernels,
            "--warmup-s": self.warmup_s,
            "--seconds": self.seconds,
            "--window-s": self.window_s,
            "--heat": self.heat,
            "--context-tokens": self.context_tokens,
            "--prompt-tokens": self.prompt_tokens,
            "--new-tokens": self.new_tokens,
            "--outputs": self.outputs,
            "--etdump": self.etdump,
            "--wait": self.wait,
            "--pass": self.pass_to,
        }
        pairs = [
            ("--program", self.program),
            *(("--data", path) for path in self.data),
            ("--method", self.method),
            ("--threads", self.threads),
            ("--warmup", self.warmup),
            ("--iterations", self.iterations),
            *((flag, value) for flag, value in optional.items() if value),
        ]
        return [str(word) for pair in pairs for word in pair] + ["--first"] * self.first
