"""The result of a run whose criterion prefers an earlier state to the last."""

from dataclasses import replace

from optframe.driver.diagnosis import Ending
from optframe.driver.judge import Judge
from optframe.driver.report import report
from optframe.driver.result import Result
from optframe.driver.state import State, Status


def report_choice(
    judge: Judge, trace: list[tuple[float, float]], ending: Ending, chosen: State, reason: str
) -> Result:
    """Return the result that the run would have had if it had stopped at the chosen state."""
    message = f"{reason}; the run went on to step {judge.state.iteration}, where {ending.message}"
    gap = None if chosen.gap is None else max(chosen.objective - judge.prover.bound, 0.0)
    judge.state = replace(chosen, gap=gap)
    return report(judge, trace[: chosen.iteration + 1], Ending(Status.STOPPED, message))
