"""The stream of bundle updates.

`update --all` and the night come in the first half. After them each bundle but the spare is changed and
announced at most once, so nothing makes up for a message that was lost. Hand-made pipelines race with all
of those, and a few bundles get nothing else.
"""

import threading
import time
from datetime import UTC, datetime
from functools import partial

import dramatiq

from bundlehub.models.bundles.bundle import Bundle
from bundlehub.models.bundles.nights import Night
from bundlehub.models.bundles.runs import Run

from .rig import insist

LIST = 52  # More than 50 references at once are bulk work.


def _message(queue, actor, *args):
    """For an actor that only the workers load."""
    return dramatiq.Message(queue, actor, args, {}, {})


class BundleStream:
    def __init__(self, rig, rng, size):
        self.rig, self.rng = rig, rng
        names = [f"owner{number % 40}/Sample{number}Bundle" for number in range(size)]
        self.stars = {name: rng.randrange(5000) for name in names}
        self.repos = {name: rig.world.bundle(name, facts={"stars": self.stars[name]}) for name in names}
        self.paused = threading.Lock()
        self.pushing = threading.Lock()  # The stream and the faults both push to the spare bundle.
        self.sent = {}  # When each bundle was last sent to `update_bundle`.
        self.composed = {}  # The bundle of each hand-made pipeline, by the ticket that its last actor notes.

        listed, found = max(size * 2 // 3 // LIST, 2) * LIST, size // 25
        lists = [names[start : start + LIST] for start in range(0, listed, LIST)]
        for name in names[listed : listed + found]:
            rig.world.list_on_packagist(name.replace("Bundle", "-bundle").lower(), name)
        *singles, spare = names[listed + found :]
        singles, by_hand_only = singles[len(singles) // 4 :], singles[: len(singles) // 4]
        racing = rng.sample(names[:listed], size // 14) + singles[::4]
        self.change_spare = partial(self._send, spare, push=True)  # For a fault that needs work to hit.
        *middle, self.last_list = lists[1::2]
        unannounced = [name for each in lists[::2] for name in each]
        self.steps = [
            (0, self.change_spare),
            *((0.25 * n / len(lists), partial(self._command, "add", *each)) for n, each in enumerate(lists)),
            *((rng.uniform(0, 0.4), partial(self._send, name)) for name in singles),
            (0.3, partial(self._update_all, unannounced[::3])),
            (0.42, partial(self._night, unannounced[1::3])),
            *((rng.uniform(0.5, 0.9), partial(self.update, each)) for each in middle),
            *((rng.uniform(0.5, 1), partial(self._send, name, push=True)) for name in singles),
            *((rng.uniform(0, 0.45), partial(self._compose, name)) for name in racing + by_hand_only * 2),
            *((rng.uniform(0.5, 1), partial(self._compose, name, push=True)) for name in by_hand_only),
        ]

    def run(self, seconds):
        began = time.monotonic()
        for share, step in sorted(self.steps, key=lambda each: each[0]):
            self.rig.sleep_until(began + seconds * share)
            step()

    def unheard(self):
        """The bundles whose `update_bundle` message has opened no run yet."""
        opened = dict(Run.select(Bundle.name, Run.requested_at).join(Bundle).tuples())
        return [name for name, at in list(self.sent.items()) if not (opened.get(name) and opened[name] >= at)]

    def update(self, names):
        for name in names:
            self._push(name)
        self._command("update", *names)

    def _push(self, name):
        repo, dice = self.repos[name], self.rng.random()
        files = {"README.md": f"# {name}\n\nNumber {dice}.\n"}
        if dice < 0.15:
            repo.force_push(files)
        else:
            repo.commit(files)
        if dice > 0.3:
            repo.tag("v2.0.0", annotated=dice > 0.6)
        if dice > 0.9 and repo.git("tag", "--list", "v1.0.0"):  # A spare bundle is pushed to many times.
            repo.delete_tag("v1.0.0")
        self.stars[name] = self.rig.world.github[name].stars = self.stars[name] + 1
        self.rig.world.github.push(name)

    def _send(self, name, push=False):
        from bundlehub.actors import update_bundle  # It reads the settings, which the rig has now written.

        if push:
            with self.pushing:
                self._push(name)
        with self.paused:
            self.sent[name] = datetime.now(UTC)
            insist(lambda: update_bundle.send(name))

    def _compose(self, name, push=False):
        if push:
            self._push(name)
        self.composed[ticket := f"end {len(self.composed)}"] = name
        self._run_pipeline(ticket, name)

    def resend_unfinished_pipelines(self):
        """A hand-made pipeline stands in no row, so whoever deletes its queue must send it again."""
        notes = self.rig.folder / "pipeline.jsonl"
        ended = notes.read_text() if notes.exists() else ""
        for ticket, name in list(self.composed.items()):
            if f'"{ticket}"' not in ended:
                self._run_pipeline(ticket, name)

    def _run_pipeline(self, ticket, name):
        from bundlehub.actors import clone, history, metadata, score

        # It leaves out `contents`, which `history` must then bring up to date by itself.
        first = (
            clone.message(name) | metadata.message() | _message("default", "sign_off", f"middle of {ticket}")
        )
        second = history.message() | _message(score.queue_name, "bundlehub.witness") | score.message()
        insist(dramatiq.pipeline([first, second, _message("default", "sign_off", ticket)]).run)

    def _command(self, *arguments):
        self.rig.command(*arguments, "--no-wait")

    def _update_all(self, names):
        for name in names:
            self._push(name)
        self._command("update", "--all")

    def _night(self, names):
        from bundlehub.actors.night import start_night

        for name in names:
            self._push(name)
        today = datetime.now(UTC).date()
        insist(lambda: start_night(today) or Night.last())
        insist(lambda: Night.last().refreshing_at)
