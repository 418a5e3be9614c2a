"""One run: two streams and a seeded plan of faults, then a wait with no help, then the checks."""

import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import Future, as_completed
from dataclasses import dataclass
from random import Random

from bundlehub.brokers import build_broker
from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.runs import Run
from bundlehub.settings import get_settings

from . import checks
from .bundles import BundleStream
from .faults import FAULTS, kinds_for
from .operators import LONG_ENDING, retry_after_folding
from .rig import insist
from .stock import StockStream


@dataclass(frozen=True)
class Form:
    faults: int
    bundles: int
    messages: int
    seconds: int  # Over which the streams and the faults are spread. A slow machine takes longer.


SHORT, LONG = Form(24, 140, 5000, 50), Form(200, 1000, 100_000, 420)


class FaultRun:
    def __init__(self, rig, form, seed):
        self.rig, self.form, self.seed = rig, form, seed
        self.bundles = BundleStream(rig, Random(f"{seed} bundles"), form.bundles)
        self.stock = StockStream(rig, Random(f"{seed} stock"), form.messages)
        self.struck = Counter()

    def play(self):
        """The seed fixes the data and the plan. How they meet the workers' timing differs each time."""
        rng = Random(f"{self.seed} faults")
        kinds = kinds_for(self.rig, self.form is LONG)
        weights = [FAULTS[name].weight for name in kinds]
        lanes = defaultdict(list)
        for name in kinds + rng.choices(kinds, weights, k=self.form.faults - len(kinds)):
            lanes[FAULTS[name].lane].append((rng.uniform(0.02, 0.95) * self.form.seconds, name, rng.random()))
        self.began = time.monotonic()
        tasks = [_in_background(stream.run, self.form.seconds) for stream in (self.bundles, self.stock)]
        tasks += [_in_background(self._follow, sorted(lane)) for lane in lanes.values()]
        for task in as_completed(tasks):
            task.result()
        self._lose_messages()
        self.say("the streams and the faults are over")

    def settle(self, patience):
        """What each check finds, once all is well or nothing has changed for `patience` seconds."""
        self.in_git = {name: checks.ask_git(repo) for name, repo in self.bundles.repos.items()}
        last, changed_at = None, time.monotonic()
        while True:
            found = insist(lambda: {check.__name__: check(self) for check in checks.CHECKS})
            if found != last:
                last, changed_at = found, time.monotonic()
            # A pass must hold for a while too, since a late repeat could still undo it.
            if time.monotonic() - changed_at > (patience if any(found.values()) else 3):
                break
            time.sleep(1 + self.form.bundles / 250)
        if not any(found.values()):
            slow = LONG_ENDING if self.form is LONG else ()
            found |= {step.__name__: step(self) for step in (*slow, retry_after_folding)}
        return {name: problems for name, problems in found.items() if problems}

    def say(self, text):
        print(f"{time.strftime('%H:%M:%S')} {time.monotonic() - self.began:5.0f} s  {text}", flush=True)

    def _follow(self, lane):
        for moment, name, seed in lane:
            self.rig.sleep_until(self.began + moment)
            self._strike(name, Random(seed))

    def _strike(self, name, rng):
        self.say(name)
        FAULTS[name].strike(self, rng)
        self.struck[name] += 1

    def _lose_messages(self):
        """A queue that is deleted at random may be empty. This one is full, and no refresh comes after it."""
        broker, names = build_broker(get_settings()), self.bundles.last_list

        def is_full():
            return broker.queue_states(["bundlehub.pipeline.bulk"])[0].depth > 20

        def full_or_finished():
            """The runs may first wait out a pause of GitHub's, or pass between two looks."""
            unfinished = Run.with_bundles(Run.stage.is_null(False) & Bundle.name.in_(names))
            return "full" if is_full() else None if unfinished else "finished"

        for _ in range(3):
            self.bundles.update(names)
            if insist(full_or_finished) == "full":
                break
        self._strike("delete_stage_queues", None)


def _in_background(task, *arguments):
    """On a daemon thread, so that a failure elsewhere can end the run at once."""
    future = Future()

    def work():
        try:
            future.set_result(task(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future
