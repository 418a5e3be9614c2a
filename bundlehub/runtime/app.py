"""The installation that this process serves: its settings and broker, and all that is declared for it."""

import importlib
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cached_property
from typing import Any, ParamSpec, TypeVar

import dramatiq
from dramatiq.middleware import MiddlewareError

from ..brokers import build_broker
from ..errors import SettingsError, Unavailable
from ..models.database import close_database
from ..redaction import explain, redact_record
from ..settings import Settings, get_settings, peek_settings, using_settings
from .actor import HubActor, Lane, check_broker
from .liveness import BEAT_SECONDS, Heartbeat
from .middleware import Safekeeping
from .periodic import Companion, Periodic, Task, report

P = ParamSpec("P")
F = TypeVar("F", bound=Callable[..., Any])

LOCAL_THREADS = 8


class App:
    """Holds the actors, periodic tasks and checks. It leaves Dramatiq alone until an actor is declared."""

    def __init__(self) -> None:
        self.actors: dict[str, HubActor] = {}
        self.tasks: list[Task] = []
        #: Checks of the set-up. Each raises SettingsError if a worker could not do its work.
        self.checks: list[Callable[[], object]] = []
        #: Checks that have to ask a server, and so run only when a worker starts.
        self.boot_checks: list[Callable[[], object]] = []
        #: Each is called when a worker starts, and returns a thread to run beside it.
        self.companions: list[Callable[[dramatiq.Worker], Companion]] = [self._periodic, self._liveness]
        self.stopping = threading.Event()
        #: The error of each module that could not be imported. A second try would give a misleading one.
        self.broken_modules: dict[str, str] = {}

    @property
    def settings(self) -> Settings:
        return get_settings()

    @cached_property
    def broker(self) -> dramatiq.Broker:
        """The broker that the host has set, or else the one that the settings name."""
        # get_broker() would invent a RabbitMQ broker where the host has set none.
        return self._join(dramatiq.broker.global_broker or build_broker(self.settings))

    def actor(
        self, lane: Lane, name: str | None = None, kind: type[HubActor] = HubActor, **options: Any
    ) -> Callable[[Callable[P, Any]], dramatiq.Actor[P, Any]]:
        """Make a function into the actor `bundlehub.NAME`. The other options are Dramatiq's."""

        def declare(fn: Callable[P, Any]) -> Any:
            key = name or fn.__name__
            given = {"actor_name": f"bundlehub.{key}"} | options
            self.actors[key] = kind(fn, self.broker, self.settings, lane, **given)
            return self.actors[key]

        return declare

    def periodic(self, seconds: float | None = None, *, everywhere: bool = False) -> Callable[[F], F]:
        """Run a short task every `seconds`, or else every `sweep_seconds`.

        One worker process of the installation runs it each time. With `everywhere`, each process does.
        """

        def register(function: F) -> F:
            self.tasks.append(Task(function, seconds, everywhere))
            return function

        return register

    def check(self, function: F) -> F:
        self.checks.append(function)
        return function

    def import_modules(self) -> None:
        """Import `modules` in their order. One of them may call `configure`, and so add to the list."""
        done: set[str] = set()
        while waiting := [name for name in peek_settings().modules if name not in done]:
            name = waiting[0]
            try:
                if name not in self.broken_modules:
                    import_user_module(name, peek_settings())
            except Exception as error:
                self.broken_modules[name] = explain(error)
            if name in self.broken_modules:
                raise SettingsError(f"modules: cannot import {name}: {self.broken_modules[name]}")
            done.add(name)

    def prepare(self) -> None:
        """Load the user's modules, and raise SettingsError if a worker could not do its work."""
        self.import_modules()
        for check in self.checks:
            check()

    @contextmanager
    def local_worker(
        self, queues: Iterable[str] | None = None, *, grace_seconds: float = 1
    ) -> Iterator[None]:
        """Work on these queues, or all, in this process. What is unfinished at the end stays queued."""
        middleware = self.broker.middleware
        if not any(isinstance(each, _Lifecycle) and each.booted for each in middleware):
            self.broker.emit_after("process_boot")
        only = None if queues is None else set(queues)
        worker = dramatiq.Worker(self.broker, queues=only, worker_threads=LOCAL_THREADS, worker_timeout=100)
        worker.start()
        try:
            yield
        finally:
            worker.stop(timeout=int(grace_seconds * 1000))
            # A worker leaves a middleware behind, which would start a consumer for any queue declared later.
            middleware[:] = [each for each in middleware if getattr(each, "worker", None) is not worker]

    @contextmanager
    def installed(self, settings: Settings, broker: dramatiq.Broker) -> Iterator[None]:
        """Serve another installation within the block, as a test does. No worker may be running."""
        earlier = self.broker
        try:
            with using_settings(settings):
                self._move_to(self._join(broker))
                yield
        finally:
            dramatiq.set_broker(earlier)
            self._move_to(earlier)

    def _move_to(self, broker: dramatiq.Broker) -> None:
        close_database()
        self.broker = broker
        for actor in self.actors.values():
            broker.actors.pop(actor.actor_name, None)
            actor.bind(broker, self.settings)

    def _join(self, broker: dramatiq.Broker) -> dramatiq.Broker:
        dramatiq.set_broker(broker)
        broker.add_middleware(lifecycle := _Lifecycle(self))
        broker.add_middleware(Safekeeping(self.settings.namespace, self.stopping))
        if self.settings.prometheus:
            from dramatiq.middleware.prometheus import Prometheus

            if not any(isinstance(each, Prometheus) for each in broker.middleware):
                broker.add_middleware(prometheus := Prometheus())
                lifecycle.unbooted.append(prometheus)
        return broker

    def _periodic(self, worker: dramatiq.Worker) -> Periodic:
        return Periodic(self.tasks, self.settings.sweep_seconds)

    def _liveness(self, worker: dramatiq.Worker) -> "_Liveness":
        return _Liveness(Heartbeat(self.settings.home))


class _Liveness(Companion):
    """Keeps `status --live` true. It has its own thread, since periodic tasks wait while a server is down."""

    def __init__(self, heartbeat: Heartbeat) -> None:
        super().__init__("liveness")
        self.heartbeat, self.due = heartbeat, 0.0

    def step(self) -> float:
        if time.monotonic() >= self.due:
            self.due = time.monotonic() + BEAT_SECONDS
            try:
                self.heartbeat.beat()
            except (OSError, SettingsError) as error:
                self.due += 10 * BEAT_SECONDS
                report("`status --live` cannot see this worker", Unavailable(f"{error}; check home"))
        return BEAT_SECONDS

    def release(self, timeout: float | None) -> None:
        self.heartbeat.end()
        self.due = 0.0


class _Lifecycle(dramatiq.Middleware):
    """Refuses to start a worker that is set up wrongly, and starts our threads beside one that is not."""

    def __init__(self, app: App) -> None:
        self.app, self.booted = app, False
        #: Middleware that we added too late for Dramatiq's process_boot event, which we then send it.
        self.unbooted: list[dramatiq.Middleware] = []

    def after_process_boot(self, broker: dramatiq.Broker) -> None:
        self.booted = True
        self.unbooted.clear()

    def before_worker_boot(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        while self.unbooted:
            self.unbooted.pop().after_process_boot(broker)
        if self._serves_only_the_host(broker, worker):
            return
        self.app.stopping.clear()
        for name in ("bundlehub", "dramatiq.worker.WorkerThread"):
            logging.getLogger(name).addFilter(redact_record)
        try:
            self.app.prepare()
            check_broker(broker)
            for check in self.app.boot_checks:
                check()
        except SettingsError as error:
            raise MiddlewareError(str(error)) from None  # Dramatiq logs any other error and carries on.

    def after_worker_boot(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        for make in () if self._serves_only_the_host(broker, worker) else self.app.companions:
            companion: Any = make(worker)
            companion.start()
            worker.workers.append(companion)

    def after_consumer_thread_boot(self, broker: dramatiq.Broker, thread: Any) -> None:
        for actor in self.app.actors.values():
            if actor.queue_name == thread.queue_name and actor.lane.prefetch:
                thread.prefetch = min(thread.prefetch, actor.lane.prefetch)

    def before_worker_shutdown(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> None:
        self.app.stopping.set()

    def _serves_only_the_host(self, broker: dramatiq.Broker, worker: dramatiq.Worker) -> bool:
        """Whether `--queues` names only the application's queues. Such a worker imports us just to send."""
        theirs = broker.get_declared_queues() - {actor.queue_name for actor in self.app.actors.values()}
        return bool(worker.consumer_whitelist and worker.consumer_whitelist <= theirs)


def import_user_module(name: str, settings: Settings) -> object:
    """Import a module that the settings name. It may lie beside the settings file."""
    if name in sys.modules:
        return importlib.import_module(name)
    if settings.file and (folder := str(settings.file.parent)) not in sys.path:
        sys.path.append(folder)
    with redirect_stdout(sys.stderr):  # A command's stdout is for its result.
        return importlib.import_module(name)


app = App()
