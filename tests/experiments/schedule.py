"""A schedule's history: results made by hand, of runtimes that simulated phones can run."""

from datetime import timedelta
from random import Random

from coldlap.core.metric import Estimate
from coldlap.core.pool import Device
from coldlap.core.result import Run
from coldlap.export import cache
from coldlap.orchestrate.alerts import judge_run
from coldlap.runtimes.builds import resolve_build
from coldlap.store.results import save_results
from coldlap.system.clock import now
from tests.sim.phone import make_runtime
from tests.support.phones import a_workload
from tests.support.results import a_result


class Schedule:
    def __init__(self, lab, home):
        self.lab, self.home, self.alerts = lab, home, []
        self.runs, self.chance, self.start = 0, Random(0), now() - timedelta(days=20)
        self.inputs = self.load_mode = None
        self.procedure = 1
        with cache.scratch(home) as folder:
            program = a_workload(folder).program
            program.path.rename(folder / cache.PTE)
            self.program = cache.add(home, program.but(key="key", model="mv3"), folder)

    def run(self, commit, slowdown=1.0, *, noise=0.005, shown=None, models=("mv3",), **unit):
        """Stores the next run. Its results are `shown` times as slow, by default the truth."""
        make_runtime(self.lab.runtime("android").folder, slowdown, commit)
        build = resolve_build(self.lab.runtime("android"), self.home)
        unit = Device(**{"id": "SIM1", "product": "Pixel", "os": "12", "simulated": True} | unit)
        self.runs += 1
        results = [
            a_result(
                run=f"run{self.runs}",
                model=model,
                pool="phones",
                clocks="locked",
                device=unit.id,
                unit=unit,
                program=self.program,
                build=build,
                runner="executor_runner",
                inputs_sha256=self.inputs,
                load_mode=self.load_mode,
                procedure=self.procedure,
                metrics={"latency_ms": Estimate(median=self._latency(shown or slowdown, noise))},
                ended_at=self.start + timedelta(hours=2 * self.runs),
            )
            for model in models
        ]
        save_results(self.home.db, results)
        return Run(run=results[0].run, results=results)

    def judge(self, run):
        return judge_run(self.lab, self.home, run, self.notify)

    def notify(self, subject, body):
        self.alerts.append(f"{subject}\n{body}")
        return True

    def _latency(self, slowdown, noise):
        return 8 * slowdown * self.chance.gauss(1, noise)
