"""Predicting with a model and scoring it, for the service and for a model's file alike.

This is the one entry point, and it needs no store:

    predictor = Predictor(Trained.from_npz(content))
    with open("next.csv", "rb") as file:
        upload = Upload(file, ReadOptions(name="next.csv"))
        body = predictor.predict(upload, "csv", keep=["id"])
    text, warnings = b"".join(body.pieces()), body.warnings

The rows are an `Upload`, a dataset, or the list `rows` of a JSON request. With the format "json",
the body is a `Predictions` document. Faults of the input are raised as BadInput.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fityard.algorithms.archive import Trained
from fityard.data.arrays import RoomCheck
from fityard.data.dataset import Dataset
from fityard.evaluation.drift import drift_of
from fityard.formats.tables.kept import KeptCells, load_kept
from fityard.schemas.drift import Drift
from fityard.schemas.models import Evaluation, ModelInfo
from fityard.schemas.predictions import Explain
from fityard.services.kept import kept_of_dataset, kept_of_rows
from fityard.services.model_inputs import ModelFile
from fityard.services.rendering.bodies import AnswerFormat, Body
from fityard.services.scoring import Scorer
from fityard.services.slabs import Answer, answer_for
from fityard.services.uploads import Upload, Workspace

Rows = Upload | Dataset | list[Any]


class Predictor(NamedTuple):
    """A model, the room in which files are read for it, and the check for a large answer's room."""

    trained: Trained
    workspace: Workspace = Workspace()
    require_room: RoomCheck = lambda size: None

    def predict(
        self, rows: Rows, format: AnswerFormat, keep: Sequence[str] = (), explain: Explain = None
    ) -> Body:
        """Return the predictions for `rows`, beside the input columns that `keep` names.

        `explain` adds each row's largest effects: so many, or "all".
        """
        self.trained.model.require_predicts()
        if not isinstance(rows, Upload):
            return Body(self.answer(rows, keep, explain), format, self.require_room)
        with self.workspace.staging() as folder:
            file = ModelFile(self.trained.encoder, rows, keep=keep)
            dataset, source = file.read(self.workspace, folder)
            answer = self.answer(dataset, keep, explain, load_kept(folder.path))
            warnings = answer.warnings
            answer = answer._replace(warnings=lambda: source.warnings + warnings())
            return Body(answer, format, self.require_room)

    def answer(
        self,
        rows: Dataset | list[Any],
        keep: Sequence[str] = (),
        explain: Explain = None,
        as_written: KeptCells | None = None,
    ) -> Answer:
        """Return an answer whose slabs are computed as they are taken.

        `as_written` are the columns that were kept when the dataset's file was read, if any were.
        """
        answer = answer_for(self.trained, rows, explain)
        if not keep:
            return answer
        if isinstance(rows, list):
            return answer._replace(kept=kept_of_rows(self.trained.encoder, rows, keep))
        return answer._replace(kept=kept_of_dataset(rows, keep, as_written))

    def drift(self, dataset: Dataset) -> list[Drift] | None:
        """Return the columns that have shifted since training, or None if that cannot be told."""
        return drift_of(self.trained.profile, self.trained.encoder, dataset)

    def evaluate(self, rows: Rows, info: ModelInfo) -> Evaluation:
        """Score the model on labelled rows. Of `info`, only `id`, `target` and `weight` count."""
        self.trained.model.require_predicts()
        scorer = Scorer(self.trained, info)
        if not isinstance(rows, Upload):
            return scorer.score(rows)
        with self.workspace.staging() as folder:
            file = ModelFile(self.trained.encoder, rows, scorer.columns)
            dataset, source = file.read(self.workspace, folder)
            result = scorer.score(dataset)
        result.warnings[:0] = source.warnings
        return result
