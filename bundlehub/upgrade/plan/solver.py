"""python-sat's solvers over a formula, stopped at the deadline."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pysat.examples.rc2 import RC2
from pysat.formula import WCNF

from ...composer.releases import Release
from .formula import Formula


class Solver(RC2):
    """Answers whether literals can hold together, and narrows the formula to its best solutions."""

    def __init__(self, formula: Formula) -> None:
        clauses = WCNF()
        clauses.hard, clauses.nv = formula.clauses, formula.size
        super().__init__(clauses, solver="glucose4")
        self._formula, self._deadline = formula, formula.pool.goal.deadline
        self.expect_interrupt, self._stopped = True, False
        self._solution: list[int] = []

    def can(self, *literals: int) -> bool:
        answer = self.oracle.solve_limited(assumptions=literals, expect_interrupt=True)
        self._check_time()
        if answer:
            self._solution = self.oracle.get_model()
        return bool(answer)

    def holds(self, literal: int) -> bool:
        """Whether the literal is true in the last solution. A variable that is in no clause is false."""
        variable = abs(literal)
        return (variable <= len(self._solution) and self._solution[variable - 1] > 0) == (literal > 0)

    def release_of(self, name: str) -> Release | None:
        releases = self._formula.releases.get(name, ())
        return next((release for release in releases if self.holds(self._formula.chosen[release])), None)

    def culprits(self) -> set[int]:
        """The unsatisfiable core: literals from the last failed `can` that are enough to make it fail."""
        return set(self.oracle.get_core() or ())

    def insist(self, literals: Iterable[int]) -> None:
        for literal in literals:
            self.oracle.add_clause([literal])
            if not self.holds(literal):
                self._solution = []

    def rule_out(self, literals: Iterable[int]) -> None:
        """Restrict to the solutions in which these do not all hold."""
        self.oracle.add_clause([-literal for literal in literals])
        self._solution = []

    def prefer(self, wishes: Iterable[list[int]]) -> None:
        """Restrict to the solutions that fulfil the most wishes.

        A wish is a list of literals that all hold.
        """
        if not (wishes := list(filter(None, wishes))):
            return
        for wish in wishes:
            fulfilled = self.pool.id()
            self.vmap.e2i[fulfilled] = self.vmap.i2e[fulfilled] = fulfilled
            for literal in wish:
                self.oracle.add_clause([-fulfilled, literal])
            self.add_clause([fulfilled], weight=1)
        self.compute_()  # `compute` would go on to translate the model, which takes as long again.
        self._check_time()
        # RC2's remaining assumptions describe exactly the set of optimal solutions.
        self.insist(self.active_assumps())

    def get_core(self) -> None:
        self._check_time()  # After an interruption, RC2 would go on with an old core.
        super().get_core()

    def stop(self) -> None:
        self._stopped = True
        self.interrupt()

    def _check_time(self) -> None:
        if self._stopped:
            raise self._deadline.error()


@contextmanager
def solving(formula: Formula) -> Iterator[Solver]:
    with Solver(formula) as solver:
        alarm = threading.Timer(formula.pool.goal.deadline.left, solver.stop)
        alarm.start()
        try:
            yield solver
        finally:
            alarm.cancel()
            alarm.join()
