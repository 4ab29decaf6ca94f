"""The Ray Tune face of a trial."""

from typing import Any

from ray import tune

from trainables.background_writer import BackgroundWriter
from trainables.messages import Assignment


class StudyTrainable(tune.Trainable):
    """All work happens in `step`, where Tune takes an error for the trial's, not the actor's."""

    def setup(self, config: dict[str, Any]) -> None:
        self.checkpoints = BackgroundWriter()
        self.run = self.new_run(config["assignment"])

    def new_run(self, assignment: Assignment) -> Any:
        from trainables.trial_run import TrialRun  # Keeps torch out of drivers that need none.

        return TrialRun(assignment, self.checkpoints)

    def step(self) -> dict[str, Any]:
        return {"report": self.run.next_report()}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.run.close()
        self.run = self.new_run(new_config["assignment"])
        return True

    def cleanup(self) -> None:
        self.run.close()
        self.checkpoints.wait()
